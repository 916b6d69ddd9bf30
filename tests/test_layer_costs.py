"""The tables of loops and the prices, against the kernels that they describe."""

from dataclasses import replace
from math import gcd

import numpy as np
import pytest
from builders import random_input, random_layer
from kernel_cases import BLOCKS, N_OF_M, cases, narrow_ranges
from test_bands import random_band, varied_cases

from tflm_sparse import packed
from tflm_sparse.base.sources import KERNELS
from tflm_sparse.ops.layers import Geometry, Kind, Precision, reference
from tflm_sparse.packed import formats
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.run import emulator
from tflm_sparse.run.emulator import toolchain
from tflm_sparse.targets import costs, loops
from tflm_sparse.targets.cores import TARGETS
from tflm_sparse.targets.costs import prices
from tflm_sparse.targets.costs.layers import code, parts
from tflm_sparse.targets.loops.table import instruction_sets, table
from tflm_sparse.targets.loops.tiles import TilePlan

TIMED = [name for name, target in TARGETS.items() if target.timing == name]
DEPTHWISE_3X3 = {"DEPTHWISE", "DEPTHWISE_3X3", "DEPTHWISE_STRIDE_1", "DEPTHWISE_THREES"}
FAMILIES = ["cortex-m3", "cortex-m4", "cortex-m55"]
DRIVERS_LOOPS = {"tfs_helium_dense_rows", "tfs_dsp_multiply_panels"}


def calls_of(layer, encoding, target):
    entries = formats.size(formats.Matrix(layer.weights), encoding).entries
    return costs.LayerCalls(packed.make_header(layer, encoding, target.code, 0), entries, target)


def test_every_source_file_is_in_a_table():
    listed = {name for isa in instruction_sets() for _, name in table(isa).files}
    assert listed == {p.relative_to(KERNELS).as_posix() for p in toolchain.sources_in(KERNELS)}


def test_no_shared_file_names_an_instruction_set():
    shared = [*KERNELS.glob("*.[ch]"), *KERNELS.glob("portable/*")]
    words = "TFS_DSP", "TFS_HELIUM", "TFS_RISCV", "dsp/", "helium/", "riscv/"
    naming = [path.name for path in shared if any(word in path.read_text() for word in words)]
    assert naming == ["tfs_isa.h"]


def made_up_header(rng, template):
    """Any header that the validator would pass. Pricing reads no weights."""

    def pick(*options):
        return options[rng.integers(len(options))]

    scheme, kind = pick(*Scheme), pick(*Kind)
    block = pick(*{Scheme.BLOCK: BLOCKS, Scheme.NM: N_OF_M}.get(scheme, [(1, 1)]))
    channels, rows = pick(1, 2, 3, 8, 16, 33, 128, 2000), pick(1, 2, 5, 16, 70, 300, 10_000)
    geometry = Geometry(pick(1, 1, 2, 9), channels)
    if kind is not Kind.FULLY_CONNECTED:
        groups = channels if kind is Kind.DEPTHWISE_CONV_2D else gcd(channels, rows, pick(1, 1, 2))
        rows = channels * pick(1, 1, 1, 2, 3, 5, 8) if kind is Kind.DEPTHWISE_CONV_2D else rows
        shape = pick(1, 1, 2), pick(1, 2, 3, 9, 16, 49), pick(1, 2, 3, 9, 16, 40), channels
        kernel = pick((1, 1), (3, 3), (3, 3), (1, 5), (15, 15), (2, 2), (5, 5), (9, 1), (10, 4))
        steps = pick((1, 1), (1, 1), (2, 2), (1, 3), (4, 4)), pick((1, 1), (1, 1), (2, 2))
        fits = all((k - 1) * d < n for k, d, n in zip(kernel, steps[1], shape[1:], strict=False))
        geometry = Geometry.over(shape, kernel, *steps, pick(True, not fits), groups)
    precision = pick(Precision.INT8, *Precision)
    if scheme.has_nibbles and precision is Precision.FLOAT32:
        precision = Precision.INT8
    if scheme.is_for_one_pixel:
        kind, precision, geometry = Kind.FULLY_CONNECTED, Precision.INT8, Geometry(1, channels)
    wide_rows = pick(0, 0, 1, rows) * (precision is Precision.INT8)
    exponent = pick(-1, 3, 9)
    return replace(
        template,
        kind=kind,
        precision=precision,
        encoding=Encoding(scheme, block),
        geometry=geometry,
        rows=rows,
        per_row=pick(True, False),
        zero_points=(pick(0, 5), pick(-128, 0)),
        limits=(pick(-128, 0), 127),
        wide_rows=wide_rows,
        small_wide_exponents=(exponent,) * wide_rows * pick(0, 1),
        gains=wide_rows * (exponent >= 0),
        stretch=pick(0, 3, 20) * (scheme in packed.STRETCHED),
        int64_sums=pick(True, False),
    )


@pytest.mark.parametrize("core", TIMED)
def test_every_call_has_a_price(core):
    rng, target = np.random.default_rng(0), TARGETS[core]
    template = packed.make_header(random_layer(), Encoding(Scheme.DENSE), 0, 0)
    for _ in range(2500):
        header = made_up_header(rng, template)
        entries = int(header.rows * header.columns * rng.choice([0, 0.1, 1]))
        calls = costs.LayerCalls(header, entries, target)
        rows = int(rng.choice(calls.band_sizes()))
        assert calls.cycles(rows, int(rng.choice(calls.scratch_sizes(rows)))) > 0
        assert all(calls.cycles(shift=shift) > 0 for shift in calls.shifts()[:1])


@pytest.mark.parametrize("core", TIMED)
def test_every_loop_and_switch_has_a_price(core):
    """If this fails after a change to a table, run benchmarks/fit_packed.py."""
    target = TARGETS[core]
    found = table(target.isa)
    tuned = [(loop, "tiles") for t in found.tilings for each in t.loops.values() for loop in each]
    for row, part in (*tuned, *((row, "depthwise") for row in found.depthwise)):
        name = f"{part}_{row.precision.name.lower()}"
        if row.switch in Scheme.__members__ and Scheme[row.switch].is_for_one_pixel:
            name = "pixel"
        assert f"{row.function} row" in prices.read(parts.price_file(name, target))
    switches = {row.switch for row, _ in code.tuned_rows(target.isa)}
    assert costs.code_bytes({*Precision.__members__, *code.SHARED_SWITCHES, *switches}, target)


@pytest.mark.parametrize("core", TIMED)
def test_the_prices_and_plans_match_todays_kernels(core):
    """If this fails after a change to the kernels, run benchmarks/fit_packed.py."""
    target, rng = TARGETS[core], np.random.default_rng(0)
    chosen = [case for case in varied_cases(16, 5000) if 5_000 < case.layer.macs < 400_000]
    chosen = [case for case in chosen if case.layer.precision is Precision.INT8]
    bands = [random_band(case, rng)[:2] for case in chosen]
    requests = [(c.blob, values, call) for c, (call, values) in zip(chosen, bands, strict=True)]
    tilings, errors = [t for t in table(target.isa).tilings if t.lanes > 1], []
    features = {row.switch for row, _ in code.tuned_rows(target.isa)} | {*code.SHARED_SWITCHES}
    runs = emulator.run_layers(target, requests, features={"INT8", *features})
    for case, request, run in zip(chosen, requests, runs, strict=True):
        calls, c = calls_of(case.layer, case.encoding, target), request[2]
        errors.append(abs(calls.cycles(c.count, c.scratch_bytes, c.first) / run.cycles - 1))
        plan = loops.plan(calls.call(c.count, c.scratch_bytes, c.first))
        plan = getattr(plan, "then", plan)
        sweeps = plan.sweeps if isinstance(plan, TilePlan) else ()
        planned = {sweep.tiling.function for sweep in sweeps if sweep.tiling.lanes > 1}
        assert planned == {t.function for t in tilings} & set(run.profile)
        assert hasattr(plan, "driver") == bool(DRIVERS_LOOPS & set(run.profile))
    median, most = np.percentile(errors, (50, 80))
    assert median < 0.1 and most < 0.25


@pytest.mark.parametrize("core", TIMED)
def test_the_code_estimate_matches_a_link(core):
    target = TARGETS[core]
    for others in ({"INT8", "TAPS", "DENSE_TILE", *DEPTHWISE_3X3}, {"INT16X8"}):
        features = {"TILES", "DENSE", "CSR4", "CSR4_TILE", "CSR4_PIXEL", *others}
        estimates = [costs.code_bytes(features, target, checks) for checks in (False, True)]
        assert estimates == pytest.approx(emulator.kernel_sizes(target, features), rel=0.08)


def models_layers():
    """For each scheme with a tuned loop, and for depthwise, layers of the usual kinds."""
    conv = {"kind": Kind.CONV_2D, "channels": 16, "size": 7}
    patterns = {Scheme.BLOCK: {"block": (1, 4)}, Scheme.NM: {"nm": (2, 4)}}
    for scheme in [s for s in Scheme if s is not Scheme.TAPS]:
        pattern = patterns.get(scheme, {})
        encoding = Encoding(scheme, *pattern.values())
        shapes = conv, {**conv, "kernel": 3}, {"channels": 64}
        shapes = shapes[-1:] if scheme.is_for_one_pixel else shapes
        options = {"zeros": 0.6, "nibbles": scheme.has_nibbles, **pattern}
        yield encoding, [random_layer(**shape, **options) for shape in shapes]
    shapes = [(2, 3), (3, 3), (8, 3), (8, 5), (9, 9)]
    depthwise = {"kind": Kind.DEPTHWISE_CONV_2D, "channels": 16, "zeros": 0}
    yield Encoding(Scheme.TAPS), [random_layer(size=n, kernel=k, **depthwise) for n, k in shapes]


def test_switches_for_one_family_hold_the_main_loops_of_every_other():
    for case in cases(8):
        listed = [loops.features(case.blob, TARGETS[core]) for core in FAMILIES]
        for core in FAMILIES:
            call = calls_of(case.layer, case.encoding, TARGETS[core]).call(None, case.scratch)
            assert all(loops.plan(call).main_switches <= features for features in listed)


@pytest.mark.parametrize("built", FAMILIES)
def test_every_format_converted_for_any_family_is_fast_and_priced_on_this_one(built):
    """Each build has only the switches that all three conversions share, so it tests them all."""
    target = TARGETS[built]
    groups = list(models_layers())
    for some in (groups[::2], groups[1::2]):
        layers = [(layer, encoding) for encoding, group in some for layer in group]
        requests, features = [], set()
        for layer, encoding in layers:
            blob = packed.pack(layer, encoding, 0, 16 * layer.columns)
            requests.append((blob, random_input(layer).tobytes()))
            features |= frozenset.intersection(
                *(loops.features(blob, TARGETS[c]) for c in FAMILIES)
            )
        whole, listed = (
            emulator.run_layers(target, requests, features=f) for f in (None, features)
        )
        for (layer, encoding), best, run in zip(layers, whole, listed, strict=True):
            assert run.output == reference.run(layer, random_input(layer)).tobytes()
            assert run.cycles < 1.15 * best.cycles, (encoding, layer.geometry)
            estimate = calls_of(layer, encoding, target).cycles(None, 16 * layer.columns)
            assert estimate == pytest.approx(run.cycles, rel=0.25), (encoding, layer.geometry)


@pytest.mark.parametrize("core", FAMILIES)
def test_speed_falls_gently_with_scratch(core):
    """No halving of the scratch costs four times the cycles, and all of them not eight times."""
    shape = {"size": 8, "kernel": 3, "channels": 32, "rows": 16, "zeros": 0.6}
    layer = random_layer(0, Kind.CONV_2D, **shape)
    layer = replace(layer, weights=layer.weights // 4)
    values = random_input(layer).tobytes()
    sizes = [layer.columns * halves // 2 for halves in (32, 16, 8, 4, 2, 1)]
    for scheme in (Scheme.DENSE, Scheme.BITMAP, Scheme.CSR8):
        blob = packed.pack(layer, Encoding(scheme), 0)
        requests = [(blob, values, emulator.Call(scratch_bytes=size)) for size in sizes]
        cycles = np.array([run.cycles for run in emulator.run_layers(TARGETS[core], requests)])
        assert (cycles[1:] < 4 * cycles[:-1]).all() and cycles[-1] < 8 * cycles[0], cycles


@pytest.mark.parametrize("core", FAMILIES)
def test_a_build_without_the_speeding_switches_is_only_slower(core):
    target = TARGETS[core]
    chosen = [c for c in cases(8) if c.layer.precision is Precision.INT8 and c.layer.macs < 50_000]
    features = frozenset().union(*(loops.features(case.blob, target) for case in chosen))
    requests = [(case.blob, case.input.tobytes()) for case in chosen]
    for missing in ({"WINDOWS"}, {"GENERAL_ROWS", "SIGNED_PANELS"}):
        runs = emulator.run_layers(target, requests, features=features - missing)
        for case, run in zip(chosen, runs, strict=True):
            case.check(run.output)


@pytest.mark.parametrize("core", FAMILIES)
def test_a_narrow_range_is_exact_as_rows_are_stored_or_in_a_second_pass(core):
    chosen, target = list(narrow_ranges()), TARGETS[core]
    features = frozenset().union(*(loops.features(case.blob, target) for case in chosen))
    requests = [(case.blob, case.input.tobytes()) for case in chosen]
    for listed in (features, features - {"NARROW_RANGE"}):
        runs = emulator.run_layers(target, requests, features=listed)
        passes = listed != features or target.isa == "helium"  # whose vector pass is quicker
        assert any("tfs_clamp" in run.profile for run in runs) == passes
        for case, run in zip(chosen, runs, strict=True):
            case.check(run.output)
