use super::harness::{Sample, assert_unchanged, changed_lines};

const TEXT: &str = r##"#!/usr/bin/env ruby
# frozen_string_literal: true
class Bare < BasicObject
  def double(n) = n * 2 # ran
  def empty; end
  def only_rescues
  rescue ::StandardError # missed
    1 # missed
  end
  def self.unused() 1 end # missed
end
def get(_path) yield end # ran
def Dir.mkdir(*) = puts("not this one") # missed
def kind(n)
  return :none if n.nil? # ran missed
  if n > 9 then :large # ran missed
  elsif n == 1 # ran
    :one # ran
  else
    :other # missed
  end
end
p Bare.new.double(2), Bare.new.empty, Bare.new.only_rescues, kind(1), "".frozen? # ran
get("/home") do # ran
  "abc" =~ /b/ # ran
  p $~, [1].map { _1 + 1 }, [1].map {} # ran ran
end
begin # ran
  raise "failed" # ran
rescue TypeError # missed
  p :never # missed
rescue # ran
  p $! # ran
ensure
  puts <<~TEXT unless $! # ran ran
    a #{1 + 1}
  TEXT
end
case [1] # ran
in [] then p :never # missed missed
in [n] then p n # ran ran
end
begin p :once end while false # ran ran
puts "done" # ran
$stdout.flush # ran
Process.kill(:KILL, $$) # ran
__END__
Not code.
"##;

#[test]
fn a_script_runs_the_same_with_warnings_on() {
    Sample {
        path: "tool",
        text: TEXT,
        beside: &[],
        command: "exec ruby -w tool",
        entered: &[
            "Bare.double",
            "Bare.empty",
            "Bare.only_rescues",
            "get",
            "kind",
            "get('/home') block",
        ],
        not_entered: &["Bare.unused", "mkdir"],
    }
    .check();
}

#[test]
fn a_here_document_belongs_to_its_statement() {
    let old = "a(1)\nputs <<~TEXT\n  one\nTEXT\nb\n";
    assert_eq!(changed_lines("a.rb", old, "one", "two"), [2]);
    assert_unchanged("a.rb", old, &old.replace("(1)", "(\n  1, # Why.\n)"));
}
