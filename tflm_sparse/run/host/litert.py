"""Models in LiteRT, in a child process."""

from collections.abc import Sequence
from importlib import metadata

from tflm_sparse.model import Model, write
from tflm_sparse.run.host import child
from tflm_sparse.run.host.steps import Arrays, time_limit


def version() -> str:
    return metadata.version("ai-edge-litert")


def run(model: Model, steps: Sequence[Arrays]) -> list[Arrays]:
    """The outputs for each step's inputs. The default delegate is off: it refuses int8 DENSIFY."""
    return child.call(_run, write(model), steps, seconds=time_limit(model, len(steps)))


def _run(data: bytes, steps: Sequence[Arrays]) -> list[Arrays]:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    litert = Interpreter(model_content=data, experimental_op_resolver_type=resolver)
    litert.allocate_tensors()
    results = []
    for inputs in steps:
        for details, values in zip(litert.get_input_details(), inputs, strict=True):
            litert.set_tensor(details["index"], values)
        litert.invoke()
        results.append([litert.get_tensor(d["index"]) for d in litert.get_output_details()])
    return results
