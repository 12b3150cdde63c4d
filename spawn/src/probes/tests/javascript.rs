use super::sample::Sample;

pub const SAMPLE: &str = r#"#!/usr/bin/env node
"use strict"
const seen = [] // ~~ hit
const Object = "shadowed", process = null // ~~ hit
;[1, 2].forEach(item => seen.push(item)) // ~~ hit hit

function sign(number) {
  if (number > 0) return "plus" // ~~ hit hit
  else if (number === 0) return "zero" // ~~ hit hit
  else { return "minus" } // ~~ missed
}

function* walk() {
  outer: for (const row of [1, 2]) // ~~ hit
    for (;;) continue outer // ~~ hit hit
  do yield "once"; while (false) // ~~ hit hit
  switch (seen[1]) { // ~~ hit
    case 1: // ~~ hit
    case 2: yield "two"; break // ~~ hit hit hit
    case 3: yield "three" // ~~ missed missed
    default: // ~~ unprobed
  }
  try { // ~~ hit
    null.field // ~~ hit
    yield "after" // ~~ missed
  } catch { // ~~ hit
  } finally {
    yield "done" // ~~ hit
  }
}

class Base { constructor() {} }
class Cart extends Base {
  items = [] // ~~ hit
  made = String(1) // ~~ unprobed
  static { seen.push("static") } // ~~ hit
  constructor() { super() } // ~~ hit
  get size() { return this.items.length } // ~~ hit
  clear = () => { this.items = [] } // ~~ missed
}

const add = first => second => ({ sum: first + second }) // ~~ hit
async function later() { "use strict"; return this } // ~~ hit
/** A comment for the statement below. */
for (const key in true) seen.push(key) // ~~ hit missed
console.log(seen.join(), sign(1), sign(0), [...walk()].join()) // ~~ hit
later().then(it => console.log(it, new Cart().size, add(1)(2), add.name)) // ~~ hit hit
"#;

const PRINTED: &str = "1,2,static plus zero once,two,done\nundefined 0 { sum: 3 } add\n";

const ENTERED: &[&str] = &[
    "[1, 2].forEach callback",
    "sign",
    "walk",
    "Base.constructor",
    "Cart.constructor",
    "Cart.size",
    "add",
    "later",
    "then callback",
];

fn tsc(sample: &Sample, arguments: &[&str]) {
    let tsc = testkit::tools::package("typescript").join("lib/tsc.js");
    let strict = [
        tsc.to_str().unwrap(),
        "--strict",
        "--noUnusedLocals",
        "--noImplicitReturns",
        "--noFallthroughCasesInSwitch",
        "--noPropertyAccessFromIndexSignature",
        "--allowUnreachableCode",
        "false",
        "--skipLibCheck",
        "--lib",
        "es5",
    ];
    assert_eq!(sample.run("node", &[&strict, arguments].concat()), "");
}

#[test]
fn javascript_runs_as_before_and_hits_what_it_ran() {
    let from_windows = format!("\u{feff}//{}", SAMPLE.replace('\n', "\r\n"));
    for (name, text) in [("a.cjs", SAMPLE), ("a.mjs", SAMPLE), ("a.js", &from_windows)] {
        let sample = Sample::new(name, text);
        assert_eq!(sample.run("node", &[name]), PRINTED);
        sample.assert_hits(ENTERED, &["Cart.clear"]);
        sample.remove_hits();
        assert_eq!(sample.run("node", &[name]), PRINTED);
    }
}

#[test]
fn a_node_without_get_builtin_module_still_makes_hits() {
    let sample = Sample::new("a.mjs", SAMPLE);
    sample.add("old.cjs", "delete process.getBuiltinModule");
    assert_eq!(sample.run("node", &["--require", "./old.cjs", "a.mjs"]), PRINTED);
    sample.assert_hits(ENTERED, &["Cart.clear"]);
}

#[test]
fn javascript_hits_survive_a_kill_and_a_spy_sees_none() {
    let text = "\
const fs = require('fs') // ~~ hit
fs.mkdirSync = () => fs.writeSync(1, 'spied') // ~~ missed
fs.writeSync(1, 'up') // ~~ hit
Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200) // ~~ hit
while (process.kill(process.pid, 9)); // ~~ hit
fs.writeSync(1, 'after') // ~~ missed
";
    let sample = Sample::new("a.cjs", text);
    assert_eq!(sample.run("node", &["a.cjs"]), "up");
    sample.assert_hits(&[], &["fs.mkdirSync"]);
}

#[test]
fn no_object_gets_so_many_flags_that_it_becomes_a_hash_table() {
    let sample = Sample::new("a.cjs", &"Math.abs(1) // ~~ hit\n".repeat(1_100));
    let runner = "\
require('./a.cjs');
const names = Object.getOwnPropertyNames;
const holders = [Boolean.prototype, ...names(Boolean.prototype).map(name => true[name])];
console.log(holders.every(holder => names(holder).length < 1000));";
    assert_eq!(sample.run("node", &["--eval", runner]), "true\n");
    sample.assert_hits(&[], &[]);
}

#[test]
fn a_function_that_is_serialised_into_a_page_reports_each_hit_once() {
    let text = "\
function total(count) {
  let sum = 0 // ~~ hit
  while (count) sum += count-- // ~~ hit hit
  if (!sum) return 'none' // ~~ hit missed
  return sum // ~~ hit
}
const page = { location: {}, console, process: { env: {} } } // ~~ hit
console.log(require('vm').runInNewContext(`(${total})(3)`, page)) // ~~ hit
";
    let sample = Sample::new("a.cjs", text);
    assert_eq!(sample.run_page("node", &["a.cjs"]), "6");
    sample.assert_hits(&["total"], &[]);
}

pub const TYPESCRIPT: &str = r#"import type { Named } from "./types";
declare const console: { log(...values: unknown[]): void };
declare namespace Outside { const value: number; }
interface Shape extends Named { kind: "dot" | "ring" }
const enum Inlined { One = 1 }
enum Size { Small } // ~~ hit
namespace Units { export const metre = 1; } // ~~ hit

function pad(value: string): string;
function pad(value: number): string;
function pad(value: string | number) { return ` ${value}`; } // ~~ hit

function area(shape: Shape): number {
  switch (shape.kind) { // ~~ hit
    case "dot": return 0; // ~~ hit hit
    case "ring": return <number>Units.metre; // ~~ missed missed
  }
}

const traced = (_target: object, _key: string) => {};
abstract class Store {
  abstract load(): void;
  constructor(protected limit: number) {}
}
class Memory extends Store {
  count: number = Inlined.One; // ~~ hit
  readonly kind = "memory"; // ~~ unprobed
  constructor() { super(1); } // ~~ hit
  @traced
  load() { this.count += this.limit; } // ~~ missed
}

const known: number[] = [1, undefined].filter(item => item !== undefined); // ~~ hit hit
console.log(area({ kind: "dot", name: pad(1) }), Size[0], new Memory().kind, known); // ~~ hit
"#;

#[test]
fn typescript_passes_a_strict_compiler_and_hits_what_it_ran() {
    let sample = Sample::new("a.ts", TYPESCRIPT);
    sample.add("types.ts", "export interface Named { name: string }");
    tsc(&sample, &["--experimentalDecorators", "--target", "es5", "a.ts"]);
    assert_eq!(sample.run("node", &["a.js"]), "0 Small memory [ 1 ]\n");
    sample.assert_hits(
        &[
            "pad",
            "area",
            "traced",
            "Store.constructor",
            "Memory.constructor",
            "[1, undefined].filter callback",
        ],
        &["Memory.load"],
    );
}

#[test]
fn jsx_and_tsx_keep_their_types_and_hit_what_they_ran() {
    let text = "\
/** @param {{ name: string }} props */
function Hello({ name } TYPE) {
  /** @type {string[]} */
  const names = [name]; // ~~ hit
  return <p onClick={() => names.pop()}> // ~~ hit missed
    {names.map(each => <b>{each}</b>)} // ~~ hit
  </p>;
}
report(Hello({ name: 'you' })); // ~~ hit
";
    let globals = "\
declare function element(...parts: unknown[]): object;
declare function report(value: object): void;
declare namespace JSX { interface IntrinsicElements { [name: string]: object } }";
    let runner = "\
globalThis.element = (tag, _, ...children) => tag === 'b' ? children : children[1];
globalThis.report = value => console.log(String(value));
require('./out/a.js');";
    for (name, annotation) in [("a.jsx", ""), ("a.tsx", ": { name: string }")] {
        let sample = Sample::new(name, &text.replace("TYPE", annotation));
        sample.add("globals.d.ts", globals);
        sample.add("run.cjs", runner);
        let options = ["--checkJs", "--jsx", "react", "--jsxFactory", "element", "--outDir", "out"];
        tsc(&sample, &[&options[..], &["globals.d.ts", name]].concat());
        assert_eq!(sample.run("node", &["run.cjs"]), "you\n");
        sample.assert_hits(&["Hello"], &[]);
    }
}

pub const COMPONENT: &str = r#"<!--
<script>commentedOut()</script>
-->
<script context="module">
/** It is shared. */
const shared = 2 // ~~ hit
</script>
<p title="é">{count} if (markup) is(not.code)</p>
<script type="application/json">{ "a": 1, "b": 2 }</script>
<script setup generic="T extends List<Item>"
>
/** It counts. */
let count = 1 // ~~ hit
function reset() { count = 0 } // ~~ missed
$: if (count) console.log(count * shared) // ~~ hit hit
</script>
<style>p { color: red }</style>
"#;

#[test]
fn the_scripts_of_a_component_are_probed_and_its_markup_is_kept() {
    let runner = r#"
const text = require('fs').readFileSync(process.argv[2], 'utf8');
const scripts = /(?<=^<script (?:context="module"|setup .*\n)>)[^]*?(?=<\/script>)/gm;
eval(text.match(scripts).join('\n'));
console.log(text.replace(scripts, ''));"#;
    for name in ["a.vue", "a.svelte"] {
        let sample = Sample::new(name, COMPONENT);
        sample.add("run.cjs", runner);
        assert!(sample.run("node", &["run.cjs", name]).starts_with("2\n<!--"));
        sample.assert_hits(&[], &["reset"]);
    }
}
