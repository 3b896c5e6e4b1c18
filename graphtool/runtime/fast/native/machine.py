"""This processor, and turning LLVM's IR into code for it."""

from typing import Any

import llvmlite.binding as llvm

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()

_FEATURES = llvm.get_host_cpu_features()
# How many floats one vector register holds, and how many such registers there are.
LANES = 16 if _FEATURES.get("avx512f") else 8 if _FEATURES.get("avx") else 4
REGISTERS = 32 if LANES == 16 or llvm.get_process_triple().startswith(("aarch64", "arm64")) else 16

_engines: list[Any] = []


def compile_function(source: str, name: str) -> int:
    """Return the address of a function in a module. Its code stays in memory for good, so cache the result."""
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(llvm.get_host_cpu_name(), _FEATURES.flatten(), opt=2, jit=True)
    module = llvm.parse_assembly(source)
    passes = llvm.create_new_module_pass_manager()  # The code is already vectorized and unrolled.
    passes.add_sroa_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    _engines.append(engine)
    return int(engine.get_function_address(name))
