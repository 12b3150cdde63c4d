use super::harness::{Sample, assert_unchanged, changed_lines};

const TEXT: &str = r#"<?php
declare(strict_types=1);

namespace Sample;

/** The class's comment. */
final class Box
{
    public function __construct(public int $size) {}

    public function unused(): void
    {
        return; // missed
    }
}

interface Shape { public function sides(): int; }

function mkdir(): void { echo "not this one"; } // missed

function kind(int $n): string
{
    if ($n > 9) return 'large'; // ran missed
    elseif ($n === 5 or $n === 6) return 'middle'; // ran missed
    else if ($n === 0) return 'none'; // ran missed
    return match ($n) { // ran
        1 => 'one', // ran
        default => throw new \Exception(), // missed
    };
}

set_error_handler(function (int $level, string $message) { // ran
    echo $message; // missed
});
$double = fn(int $n) => $n * 2; // ran ran
$same = fn&(array &$list) => $list; // ran bare
echo kind(1), $double((new Box(2))->size), (new \ReflectionClass(Box::class))->getDocComment(); // ran
for ($i = 0; $i < 2; $i++): // ran
    echo $i; // ran
    echo __LINE__; // ran
endfor;
switch ($i) { // ran
    case 1:
        break; // missed
    default:
        var_dump(error_get_last(), count($GLOBALS)); // ran
}
if ($i) /* ran ran */ echo 'closed' ?>
<?php foreach ([1, 2] as $item): /* ran */ ?>
<li><?= /* ran */ $item ?></li>
<?php endforeach ?>
done
"#;

#[test]
fn a_page_runs_the_same() {
    Sample {
        path: "page.php",
        text: TEXT,
        beside: &[],
        command: "php -d display_errors=1 -d error_reporting=-1 page.php",
        entered: &["Box.__construct", "kind", "$double"],
        not_entered: &["Box.unused", "mkdir", "set_error_handler callback"],
    }
    .check();
}

#[test]
fn layout_is_no_change_and_a_string_is_one() {
    let old = "<?php\na(1);\necho \"$b $c\";\n";
    assert_eq!(changed_lines("a.php", old, "$b $c", "$b  $c"), [3]);
    assert_unchanged("a.php", old, &old.replace("(1)", "(\n  1, // Why.\n)"));
}
