"""What TFLM's interpreter and our operator spend around each call of tfs_layer_run()."""

from tflm_sparse.targets.cores import Target

# A linked Invoke() of eight small layers less their own cycles, by `bench` with and without --tflm.
_CYCLES = {
    None: 0,
    "rv32imc": 400,
    "cortex-m0plus": 230,
    "cortex-m3": 190,
    "cortex-m4": 400,
    "cortex-m55": 300,
}


def dispatch_cycles(target: Target) -> int:
    return _CYCLES[target.timing]
