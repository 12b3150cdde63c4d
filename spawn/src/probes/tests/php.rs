use super::sample::Sample;
use super::{assert_reformatted, changed_lines};

pub const SAMPLE: &str = r#"<?php
declare(strict_types=1);

namespace Sample;

/** The class's comment. */
final class Box
{
    public function __construct(public int $size) {}

    public function unused(): void
    {
        return; // ~~ missed
    }
}

interface Shape { public function sides(): int; }

function mkdir(): void { echo "not this one"; } // ~~ missed

function kind(int $n): string
{
    if ($n > 9) return 'large'; // ~~ hit missed
    elseif ($n === 5 or $n === 6) return 'middle'; // ~~ hit missed
    else if ($n === 0) return 'none'; // ~~ hit missed
    return match ($n) { // ~~ hit
        1 => 'one', // ~~ hit
        default => throw new \Exception(), // ~~ missed
    };
}

set_error_handler(function (int $level, string $message) { // ~~ hit
    echo $message; // ~~ missed
});
$double = fn(int $n) => $n * 2; // ~~ hit hit
$same = fn&(array &$list) => $list; // ~~ hit unprobed
echo kind(1), $double((new Box(2))->size), (new \ReflectionClass(Box::class))->getDocComment(); // ~~ hit
for ($i = 0; $i < 2; $i++): // ~~ hit
    echo $i; // ~~ hit
    echo __LINE__; // ~~ hit
endfor;
switch ($i) { // ~~ hit
    case 1:
        break; // ~~ missed
    default:
        var_dump(error_get_last(), count($GLOBALS)); // ~~ hit
}
if ($i) /* ~~ hit hit */ echo 'closed' ?>
<?php foreach ([1, 2] as $item): /* ~~ hit */ ?>
<li><?= /* ~~ hit */ $item ?></li>
<?php endforeach ?>
done
"#;

#[test]
fn a_page_runs_the_same() {
    let sample = Sample::new("page.php", SAMPLE);
    sample.check(
        "php -d display_errors=1 -d error_reporting=-1 page.php",
        &["Box.__construct", "kind", "$double"],
        &["Box.unused", "mkdir", "set_error_handler callback"],
    );
}

#[test]
fn layout_is_no_changed_statement_and_a_string_is_one() {
    let old = "<?php\na(1);\necho \"$b $c\";\n";
    assert_eq!(changed_lines("a.php", old, "$b $c", "$b  $c"), [3]);
    assert_reformatted("a.php", old, &old.replace("(1)", "(\n  1, // Why.\n)"));
}
