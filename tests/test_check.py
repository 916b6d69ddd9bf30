import json
from pathlib import Path

import pytest
from builders import Net, small_cnn

import tflm_sparse
from tflm_sparse import SparseError, check
from tflm_sparse.budgets.baseline import read_baselines
from tflm_sparse.cli import main
from tflm_sparse.model import Op, write
from tflm_sparse.ops import layers
from tflm_sparse.run import host
from tflm_sparse.targets.costs import builtin

DATA = Path(__file__).parent / "data"


def network(width=64, seed=0):
    return Net((1, 8, 8, 16), seed=seed).conv(128).conv(width).pool(8).model()


@pytest.fixture(scope="module")
def converted():
    return tflm_sparse.convert(write(network()), format="csr", verify=False).data


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, converted):
    (tmp_path / ".git").mkdir()
    (tmp_path / "dense.tflite").write_bytes(write(network()))
    (tmp_path / "sparse.tflite").write_bytes(converted)
    monkeypatch.chdir(tmp_path)


def save_baseline(capsys, *arguments, encoding="utf-8"):
    assert main(["check", *arguments, "--json"]) == 0
    Path("baseline.json").write_text(capsys.readouterr().out, encoding)


@pytest.mark.parametrize("name", ["image", "flash", "arena", "cycles"])
def test_a_limit_holds_to_the_unit(name):
    used = getattr(check("sparse.tflite").models[0], name).used
    assert main(["check", "sparse.tflite", f"--max-{name}", str(used)]) == 0
    assert main(["check", "sparse.tflite", f"--max-{name}", str(used - 1)]) == 1


def test_flash_is_the_model_and_the_kernels_it_links(converted):
    dense, sparse = (check(name).models[0] for name in ("dense.tflite", "sparse.tflite"))
    assert (dense.flash.used, dense.flash.basis) == (len(write(network())), "measured")
    usage = sparse.footprint
    assert sparse.flash.used == len(converted) + usage.kernel_code_bytes > len(converted)
    assert sparse.flash.basis == "estimated"
    assert usage.stock_code_freed_bytes > 10_000 > dense.footprint.stock_code_freed_bytes


def test_a_model_whose_flash_fits_can_overflow_as_an_image(capsys):
    (model,) = check("sparse.tflite").models
    limit = str(model.flash.used)
    assert main(["check", "sparse.tflite", "--max-flash", limit]) == 0
    assert f"leaves out {model.image.used - model.flash.used:,} B" in capsys.readouterr().out
    Path("tflm-sparse.toml").write_text(f"max-image = {limit}")
    assert main(["check", "sparse.tflite"]) == 1
    assert capsys.readouterr().out.startswith("FAILED: 1 of 1 model. sparse.tflite: image over by")
    Path("tflm-sparse.toml").write_text(f"max-image = {limit}\nstandalone = true")
    assert main(["check", "sparse.tflite"]) == 0


def test_an_operator_with_no_price_is_named(monkeypatch):
    monkeypatch.setattr(builtin, "is_priced", lambda operator, _: operator.code == Op.CONV_2D)
    assert "measured for AVERAGE_POOL_2D," in check("dense.tflite").models[0].notes[0]
    assert tflm_sparse.bench("dense.tflite").unpriced == ("AVERAGE_POOL_2D",)


def test_the_host_arena_really_allocates():
    size = check("sparse.tflite").models[0].host_arena_bytes
    tflm_sparse.interpreter("sparse.tflite", arena_size=size).invoke()
    with pytest.raises(SparseError):
        tflm_sparse.interpreter("sparse.tflite", arena_size=size - 16)


def test_without_the_wheel_the_targets_figures_are_the_same(monkeypatch):
    expected = check("sparse.tflite").models[0]
    monkeypatch.setattr(host, "available", lambda: False)
    found = check("sparse.tflite", max_arena="1MB").models[0]
    assert (found.host_arena_bytes, found.footprint) == (None, expected.footprint)


def test_the_file_sets_limits_and_arguments_override_it(monkeypatch):
    Path("tflm-sparse.toml").write_text(
        'max-flash = "1MB"\n'
        '[[models]]\npath = "dense.tflite"\nmax-flash = 100\n'
        '[[models]]\npath = "sparse.tflite"\ndense = "dense.tflite"\n'
    )
    Path("other.tflite").write_bytes(write(small_cnn()))
    Path("src").mkdir()
    monkeypatch.chdir("src")
    result = check()
    assert [(m.name, m.passed) for m in result.models] == [
        ("dense.tflite", False),
        ("sparse.tflite", True),
    ]
    assert not result.passed
    assert result.models[1].parity.layers == 2
    assert check(max_flash="2MB").passed
    (named,) = check("../dense.tflite").models
    assert (named.name, named.flash.limit) == ("dense.tflite", 100)
    assert check("../other.tflite").models[0].flash.limit == 1_000_000


def test_a_model_may_have_a_budget_for_each_core():
    entry = '[[models]]\npath = "dense.tflite"\ntarget = "cortex-{}"\nmax-cycles = {}\n'
    Path("tflm-sparse.toml").write_text(entry.format("m4", 1) + entry.format("m55", 10**9))
    assert [model.passed for model in check("dense.tflite").models] == [False, True]
    for model in ("dense.tflite", None):
        assert [each.passed for each in check(model, target="cortex-m55").models] == [True]


def test_other_outputs_fail_the_check_and_name_the_layer(capsys):
    model = network()
    weights = layers.find(model)[1].operator.inputs[1]
    weights.data = bytes([weights.data[0] ^ 0x40]) + weights.data[1:]
    Path("retrained.tflite").write_bytes(write(model))
    assert main(["check", "sparse.tflite", "--dense", "retrained.tflite"]) == 1
    assert "differs at op 1" in capsys.readouterr().out


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_growth_since_the_baseline_is_blamed_on_the_layer_that_grew(capsys, encoding):
    Path("m.tflite").write_bytes(write(network(width=4)))
    save_baseline(capsys, "m.tflite", encoding=encoding)
    before = Path("m.tflite").stat().st_size
    Path("m.tflite").write_bytes(write(network(width=8)))
    flash = check("m.tflite", max_flash=before, baseline="baseline.json").models[0].flash
    assert flash.change == -flash.headroom == Path("m.tflite").stat().st_size - before
    grown, largest = flash.responsible[:2]
    assert (grown.op_index, largest.op_index, largest.change) == (1, 0, 0)
    assert grown.change > 4 * 128
    assert grown.used < largest.used


def test_a_baseline_for_another_core_is_not_compared(capsys):
    save_baseline(capsys, "dense.tflite")
    (model,) = check("dense.tflite", target="cortex-m55", baseline="baseline.json").models
    assert model.cycles.change is None
    assert model.notes == ("The baseline does not have this model on cortex-m55.",)


def test_a_version_1_baseline_still_opens():
    """Never regenerate the file: it stands for those in users' repositories."""
    (baseline,) = read_baselines(DATA / "baseline-v1.json")
    assert (baseline.name, baseline.target) == ("dense.tflite", "cortex-m4")
    assert baseline.totals == {"flash": 15_024, "arena": 14_528, "cycles": 1_682_957}
    assert baseline.operators[0, 1, "CONV_2D"] == {
        "flash": 9484,
        "arena": 12_288,
        "cycles": 1_078_024,
    }


def test_a_baseline_survives_a_tool_that_writes_every_number_as_a_float():
    document = json.loads((DATA / "baseline-v1.json").read_bytes(), parse_int=float)
    Path("baseline.json").write_text(json.dumps(document))
    assert read_baselines("baseline.json") == read_baselines(DATA / "baseline-v1.json")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is not JSON"),
        ("[]", "not the output of a finished check"),
        ('{"schema_version": 1, "error": "no model"}', "not the output of a finished check"),
        ('{"schema_version": 1, "models": [{"flash": 3}]}', "not the output of a finished check"),
        ('{"schema_version": 2}', "newer tflm-sparse"),
    ],
)
def test_a_bad_baseline_is_named(text, message):
    Path("baseline.json").write_text(text)
    with pytest.raises(SparseError, match=message):
        check("dense.tflite", baseline="baseline.json")


def test_a_check_that_cannot_run_never_passes(capsys):
    Path("unsupported.tflite").write_bytes(write(Net((1, 4)).op(Op.WHERE).model()))
    tflm_sparse.convert("dense.tflite", "litert.tflite", runtime="litert", verify=False)
    Path("lost.toml").write_text('[[models]]\npath = "lost.tflite"')
    for arguments, message in {
        "": "Nothing to check",
        "--config lost.toml": "lost.tflite",
        "dense.tflite --max-flash lots": "is not a size",
        "dense.tflite --target generic --max-cycles 1G": "cycles cannot be checked",
        "dense.tflite --baseline lost.json": "lost.json",
        "sparse.tflite --dense lost.tflite": "lost.tflite",
        "unsupported.tflite --max-arena 1MB": "no WHERE kernel",
        "litert.tflite --max-arena 1MB": "`tflm-sparse convert` and `densify` write a file",
    }.items():
        assert main(["check", *arguments.split()]) == 2
        assert message in capsys.readouterr().err
    assert check("unsupported.tflite", max_flash="1MB").passed


def test_a_foreign_operator_is_checked_with_a_warning():
    net = Net((1, 4)).op(Op.CUSTOM)
    net.operators[0].custom_code = "Mine"
    (model,) = check(write(net.model()), max_arena="1MB").models
    assert (model.passed, model.host_arena_bytes) == (True, None)
    assert [note.partition(",")[0] for note in model.notes] == [
        "Custom operator Mine: its arena is a guess"
    ]


def test_json_has_used_limit_and_headroom(capsys):
    assert main(["check", "dense.tflite", "--max-arena", "1kB", "--json"]) == 1
    arena = json.loads(capsys.readouterr().out)["models"][0]["arena"]
    assert (arena["limit"], arena["headroom"]) == (1000, 1000 - arena["used"])
    assert arena["responsible"][0]["op_index"] == 1


def test_markdown_keeps_names_as_text(capsys):
    name = "a|b <img> *c* [d](e).tflite"
    Path("dense.tflite").rename(name)
    assert main(["check", name, "--max-flash", "1kB", "--markdown"]) == 1
    text = capsys.readouterr().out
    assert r":x: a\|b \<img\> \*c\* \[d\](e).tflite on cortex-m4" in text
    assert "| 1,000 B |" in text
    assert "| **OVER** |" in text


def test_markdown_has_no_control_characters(capsys):
    Path("dense.tflite").rename("a\x1b\n.tflite")
    assert main(["check", "a\x1b\n.tflite", "--markdown"]) == 0
    assert r"a\\x1b\\n.tflite" in capsys.readouterr().out


def test_a_budget_file_that_was_found_is_named(capsys):
    Path("tflm-sparse.toml").write_text("max-cycles = 1")
    assert main(["check", "dense.tflite", "--max-flash", "1MB"]) == 1
    assert "tflm-sparse.toml" in capsys.readouterr().out
