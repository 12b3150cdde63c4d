//! The client's GraphQL documents and the fake's replies, against GitHub's published schema.

use std::collections::{BTreeSet, HashMap};

use testkit::Value;

use crate::contract::{published, traffic};

/// Walks a GraphQL document through the schema, beside the reply to it.
struct Walk<'a> {
    types: &'a [Value],
    tokens: std::iter::Peekable<std::str::SplitWhitespace<'a>>,
    /// Each variable's type, as the document declares it.
    variables: HashMap<&'a str, &'a str>,
}

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    let found = list.as_array().into_iter().flatten().find(|item| item["name"] == name);
    found.unwrap_or_else(|| panic!("the schema has no `{name}` there"))
}

/// Such as `[Int!]`.
fn spelt(kind: &Value) -> String {
    match kind["kind"].as_str().unwrap() {
        "NON_NULL" => spelt(&kind["ofType"]) + "!",
        "LIST" => format!("[{}]", spelt(&kind["ofType"])),
        _ => kind["name"].as_str().unwrap().into(),
    }
}

impl<'a> Walk<'a> {
    fn take(&mut self, token: &str) -> bool {
        self.tokens.next_if_eq(&token).is_some()
    }

    fn find(&self, spelt: &str) -> &'a Value {
        let name = spelt.trim_matches(['[', ']', '!']);
        self.types
            .iter()
            .find(|kind| kind["name"] == name)
            .unwrap_or_else(|| panic!("no type {name}"))
    }

    fn operation(&mut self, variables: &Value, data: &Value) {
        let root = if self.take("mutation") {
            "Mutation"
        } else {
            self.take("query").then_some("Query").unwrap()
        };
        assert!(self.take("("));
        while !self.take(")") {
            let (name, kind) = (self.tokens.next().unwrap(), self.tokens.next().unwrap());
            self.value(&variables[&name[1..]], kind);
            self.variables.insert(name, kind);
        }
        self.selection(root, data);
        assert_eq!(self.tokens.next(), None);
    }

    /// Checks a scalar, an enum's value or an input object.
    fn value(&self, value: &Value, spelt: &str) {
        let kind = self.find(spelt);
        match (value, kind["name"].as_str().unwrap()) {
            (Value::Null, _) => assert!(!spelt.ends_with('!'), "{spelt} is null"),
            (Value::Object(fields), _) => {
                fields
                    .keys()
                    .for_each(|name| assert!(named(&kind["inputFields"], name).is_object()));
                for field in kind["inputFields"].as_array().unwrap() {
                    self.value(
                        &value[field["name"].as_str().unwrap()],
                        &self::spelt(&field["type"]),
                    );
                }
            }
            (Value::String(word), _) if kind["kind"] == "ENUM" => {
                assert!(named(&kind["enumValues"], word).is_object())
            }
            (_, "Int") => assert!(value.is_i64()),
            (_, "Boolean") => assert!(value.is_boolean()),
            _ => assert!(value.is_string() && kind["kind"] == "SCALAR", "{value} is no {spelt}"),
        }
    }

    fn selection(&mut self, on: &str, data: &Value) {
        let kind = self.find(on);
        assert!(self.take("{"), "{on} needs a selection");
        while !self.take("}") {
            if self.take("...") && self.take("on") {
                let member = self.tokens.next().unwrap();
                named(&kind["possibleTypes"], member);
                self.selection(member, data);
                continue;
            }
            let name = self.tokens.next().unwrap();
            let field = named(&kind["fields"], name);
            if self.take("(") {
                self.arguments(field);
            }
            assert!(data.is_null() || data.get(name).is_some(), "the reply lacks {name}");
            let (spelt, value) = (spelt(&field["type"]), &data[name]);
            if !matches!(self.find(&spelt)["kind"].as_str(), Some("SCALAR" | "ENUM")) {
                self.selection(&spelt, if spelt.starts_with('[') { &value[0] } else { value });
            } else if !data.is_null() {
                self.value(value, &spelt);
            }
        }
    }

    fn arguments(&mut self, field: &Value) {
        while !self.take(")") {
            let wanted = spelt(&named(&field["args"], self.tokens.next().unwrap())["type"]);
            let list = self.take("[");
            while let Some(word) = self.tokens.next().filter(|word| *word != "]") {
                match self.variables.get(word) {
                    Some(declared) => assert_eq!(*declared, wanted),
                    None => {
                        self.value(&word.parse::<i64>().map_or(word.into(), Value::from), &wanted)
                    }
                }
                if !list {
                    break;
                }
            }
        }
    }
}

#[test]
fn every_graphql_document_and_reply_fits_githubs_schema() {
    let schema = published("graphql-schema", "schema.json");
    let mut documents = BTreeSet::new();
    for sent in traffic().iter().filter(|sent| sent.request.path == "/graphql") {
        let (request, reply) = (sent.request.json(), &sent.reply.as_ref().unwrap().body);
        let document = request["query"].as_str().unwrap().replace([':', ','], " ");
        let document =
            "(){}[]".chars().fold(document, |text, mark| text.replace(mark, &format!(" {mark} ")));
        let types = schema["__schema"]["types"].as_array().unwrap();
        let mut walk = Walk {
            types,
            tokens: document.split_whitespace().peekable(),
            variables: HashMap::new(),
        };
        walk.operation(
            &request["variables"],
            &serde_json::from_slice::<Value>(reply).unwrap()["data"],
        );
        documents.insert(document);
    }
    assert_eq!(documents.len(), 3);
}
