"""Refuses a model that TFLM cannot run, so that no command reports success for one."""

from tflm_sparse.base.errors import SparseError
from tflm_sparse.compiler import diagnose, load
from tflm_sparse.compiler.diagnose import Finding
from tflm_sparse.model import Model
from tflm_sparse.run import host


def obstacles(model: Model) -> list[Finding]:
    """The obstacles that `diagnose` knows, or else what any wheel says on loading the model."""
    found = diagnose.obstacles(model)
    if not found and host.available():
        try:
            host.run(model, steps=[])
        except host.RunFailed as error:
            remedy = "Change or replace the operator that it names, and export the model again"
            return [Finding(f"TFLM fails to load it: {error}".rstrip("."), remedy)]
    return found


def require(model: Model) -> list[Finding]:
    """The custom operators that the firmware has to register. Any other obstacle raises."""
    found = obstacles(model)
    if causes := [str(finding) for finding in found if not finding.registrable]:
        raise SparseError("\n".join(["TFLM cannot run this model.", *causes]))
    return found


def require_as_it_is(model: Model) -> None:
    """Raises unless TFLM can run the file as it is, without being normalised."""
    if load.converted_for(model) == "litert":
        raise SparseError(
            "The model has LiteRT's sparse tensors, which TFLM refuses or misreads. "
            "Run `tflm-sparse convert` on it first."
        )
    if found := diagnose.obstacles(model, own_kernels=True):
        require(load.densified(model))
        raise SparseError(f"{found[0].cause}. Run `tflm-sparse convert` on the model first.")
    require(model)
