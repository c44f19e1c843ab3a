"""Numba's C functions, kept as machine code. To load one from Numba's own cache takes most of a second."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from llvmlite import binding as llvm

from avfuse.io.text import replacing
from avfuse.kaldi.install import cache_folder

_NAME = "avfuse_function"
_engines: list[Any] = []  # the code lasts only as long as these do


def _compiled(function: Any, machine: Any) -> bytes:
    """With all else made private, LLVM drops the handling of errors that cannot occur, which needs Numba's library."""
    code = llvm.parse_assembly(function.inspect_llvm())
    code.get_function(function.native_name).name = _NAME
    for other in code.functions:
        if other.name != _NAME and not other.is_declaration:
            other.linkage = "internal"
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=1))
    passes.getModulePassManager().run(code, passes)
    return bytes(machine.emit_object(code))


def address_of(source: Path, load: Callable[[], Any]) -> int:
    """That of the `numba.cfunc` that `load` imports from the file `source`. It may neither allocate nor raise."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    processor, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    machine = llvm.Target.from_default_triple().create_target_machine(processor, features, opt=3, jit=True)
    digest = hashlib.sha256(source.read_bytes() + f"{machine.triple} {processor} {features}".encode())
    path = cache_folder() / "machine_code" / f"{digest.hexdigest()[:32]}.o"
    if path.exists():
        code = path.read_bytes()
    else:
        code = _compiled(load(), machine)
        with suppress(OSError), replacing(path) as partial:  # the cache may be read-only
            partial.write_bytes(code)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _engines.append(engine)
    return int(engine.get_function_address(_NAME))
