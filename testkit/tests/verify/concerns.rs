//! What an agent suspects and did not run.

use testkit::json;
use testkit::till::*;

use crate::till;

#[test]
fn a_concern_is_shown_as_not_checked_at_the_heads_line_and_never_blocks() {
    let till = till("");
    let price = till.read("price");
    till.discount();
    till.move_base("price", &price.replace("source ./rate", "# A till.\nsource ./rate"));
    let line = till.read("price").lines().position(|it| it.starts_with("cents=")).unwrap() + 1;
    let concern =
        json!({"at": format!("price:{}", line + 1), "text": "A huge count\n::error::overflows."});
    let run = till.verify_as(&with(&discount_works(), "concerns", json!([concern]))).exits(0);
    run.says(&format!("? not checked: A huge count ::error::overflows.  (price:{line})"));
    assert_eq!(till.record()["outcome"]["verdict"]["concerns"][0], concern);
}

#[test]
fn the_next_brief_has_the_concerns_even_after_a_push_that_asked_no_agent() {
    let till = till("");
    till.overcharge();
    let concerns = json!([{"at": "rate:1", "text": "Refunds may use the old rate."}]);
    till.verify_as(&with(&overcharges(), "concerns", concerns)).exits(1);
    till.charge("(1 + $1) * rate");
    till.verify_again_with_no_answer().exits(1);
    till.discount();
    till.verify_again_as(&discount_works()).exits(0);
    assert!(till.prompts().contains("rate:1 Refunds may use the old rate."));
    assert!(till.record()["earlier_verdict"].is_null());
}
