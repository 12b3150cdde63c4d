use super::sample::Sample;
use super::{assert_reformatted, changed_lines};

pub const SAMPLE: &str = r##"#!/usr/bin/env ruby
# frozen_string_literal: true
class Bare < BasicObject
  def double(n) = n * 2 # ~~ hit
  def empty; end
  def only_rescues
  rescue ::StandardError # ~~ missed
    1 # ~~ missed
  end
  def self.unused() 1 end # ~~ missed
end
def get(_path) yield end # ~~ hit
Dir.singleton_class.remove_method(:mkdir) # ~~ hit
def Dir.mkdir(*) = puts("not this one") # ~~ missed
def kind(n)
  return :none if n.nil? # ~~ hit missed
  if n > 9 then :large # ~~ hit missed
  elsif n == 1 # ~~ hit
    :one # ~~ hit
  else
    :other # ~~ missed
  end
end
p Bare.new.double(2), Bare.new.empty, Bare.new.only_rescues, kind(1), "".frozen? # ~~ hit
get("/home") do # ~~ hit
  "abc" =~ /b/ # ~~ hit
  p $~, [1].map { _1 + 1 }, [1].map {} # ~~ hit hit
end
begin # ~~ hit
  raise "failed" # ~~ hit
rescue TypeError # ~~ missed
  p :never # ~~ missed
rescue # ~~ hit
  p $! # ~~ hit
ensure
  puts <<~TEXT unless $! # ~~ hit hit
    a #{1 + 1}
  TEXT
end
case [1] # ~~ hit
in [] then p :never # ~~ missed missed
in [n] then p n # ~~ hit hit
end
begin p :once end while false # ~~ hit hit
puts "done" # ~~ hit
$stdout.flush # ~~ hit
Process.kill(:KILL, $$) # ~~ hit
__END__
Not code.
"##;

#[test]
fn a_script_runs_the_same_with_warnings_on() {
    let sample = Sample::new("tool", SAMPLE);
    sample.check(
        "exec ruby -w tool",
        &["Bare.double", "Bare.empty", "Bare.only_rescues", "get", "kind", "get('/home') block"],
        &["Bare.unused", "mkdir"],
    );
}

#[test]
fn a_here_document_belongs_to_its_statement() {
    let old = "a(1)\nputs <<~TEXT\n  one\nTEXT\nb\n";
    assert_eq!(changed_lines("a.rb", old, "one", "two"), [2]);
    assert_reformatted("a.rb", old, &old.replace("(1)", "(\n  1, # Why.\n)"));
}
