"""Numba's compiler, made to optimise each kernel once, together with all that it calls."""

import gc
from typing import Any

import llvmlite.binding as llvm
from numba.core import codegen, compiler, registry

# Numba's passes for what kernels do without, such as closures, array expressions and the freeing
# of memory. They would take an eighth of the time.
_SPARED = {
    "with_lifting",
    "inline_closure_likes",
    "make_function_op_code_to_jit_function",
    "inline_inlinables",
    "find_literally",
    "literal_unroll",
    "LiteralPropagation",
    "Rewrite dynamic raises",
    "nopython_rewrites",
    "nopython_supported_feature_validation",
    "ir_legalization",
    "annotate_types",
    "dump_parfor_diagnostics",
}


def _target_machine() -> Any:
    """The processor that Numba compiles for, as the optimiser should see it."""
    triple, name, features = registry.cpu_target.target_context.codegen().magic_tuple()
    if "+avx2" in features:
        # Cells of four numbers are fetched faster whole than by gathering each of their lanes.
        features += ",+prefer-no-gather"
    return llvm.Target.from_triple(triple).create_target_machine(name, features, opt=3, jit=True)


class _Library(codegen.JITCodeLibrary):
    """Optimises a kernel together with its subroutines, once.

    Left alone, Numba optimises and assembles each subroutine, and then again inside each of its
    callers, all the way up. For the tree engine, that takes several times as long.
    """

    for_python = unroll = True

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            # Without this first round, some loops are not vectorised. A wrapper has none.
            if not (function.is_declaration or function.name.startswith("_ZN7cpython")):
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        if not self.for_python:
            _relink(self._final_module, "external", "linkonce_odr")
            self._shared_module = self._final_module.clone()  # What its callers will link in.
        # What is internal is dropped if unused, and is free to lose arguments.
        _relink(self._final_module, "linkonce_odr", "internal")
        if not self.for_python:
            passes = llvm.create_new_module_pass_manager()
            passes.add_global_dead_code_eliminate_pass()
            return passes.run(self._final_module, self._codegen._pass_builder())
        if self.unroll:
            return super()._optimize_final_module()
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_unrolling, tuning.loop_vectorization = False, True
        machine = _target_machine()
        passes = llvm.create_pass_builder(machine, tuning)
        return passes.getModulePassManager().run(self._final_module, passes)


def _relink(module: Any, old: str, new: str) -> None:
    for function in module.functions:
        if not function.is_declaration and function.linkage.name == old:
            function.linkage = new


class Compiler(compiler.Compiler):
    unroll = True

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        if not self.state.flags.nrt:  # A user's function may need them all.
            pipeline.passes[:] = [each for each in pipeline.passes if each[0].name() not in _SPARED]
            pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        library = _Library(self.state.targetctx.codegen(), function.__qualname__)
        library.for_python = not self.state.flags.no_cpython_wrapper
        library.unroll = self.unroll
        library.enable_object_caching()
        self.state.library = library
        # Compiling makes millions of objects, and looking through them takes a tenth of its time.
        collects = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collects:
                gc.enable()


class CompactCompiler(Compiler):
    unroll = False
