//! An expected amount is not found inside another one.

use testkit::json;

use crate::till;

#[test]
fn commas_and_signs_make_another_amount_and_a_list_keeps_its_values() {
    let lines = [
        ("$1,520", 520, false),
        ("$520,000", 520, false),
        ("-$520", 520, false),
        ("latte,450,900", 450, true),
    ];
    let check = |(printed, expect, _): (&str, u32, bool)| json!({"name": printed, "run": format!("bash show.sh '{printed}' {expect}"), "expect": [expect]});
    let till = till(&json!({"checks": lines.map(check)}).to_string());
    till.rebase_on("show.sh", "echo \"$2\"\n");
    till.write("show.sh", "echo \"$1\"\n").commit("Format the amounts");

    let run = till.verify().flag("agent", "none").exits(1);
    for (printed, _, matches) in lines {
        let mark = if matches { '✓' } else { '✗' };
        assert!(run.text().contains(&format!("{mark} {printed}")), "{printed}\n{run}");
    }
}
