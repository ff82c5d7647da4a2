"""Make a compiled function that is written in NumPy's style as fast as one written as a loop.

In `1 - ((counts / counts.sum()) ** 2).sum()`, each step is a call that returns a new array. Numba
counts the references to these in a way that is safe between threads, and that the optimiser cannot
see through. A criterion's arrays never leave their thread. So here the counting is made plain and
all calls are pasted in, after which the optimiser keeps short arrays in registers.
"""

import re
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from clearwood._jit.compiler import target_machine

# An array's memory starts with Numba's header: the count is at byte 0, the data's address at 24.
_PLAIN_COUNTING = """
declare noalias ptr @malloc(i64)
declare void @free(ptr)

define ptr @plain_MemInfo_alloc_aligned(i64 %size, i32 %alignment) {
  %whole = add i64 %size, 48
  %header = call ptr @malloc(i64 %whole)
  %exists = icmp ne ptr %header, null
  br i1 %exists, label %fill, label %done
fill:
  store i64 1, ptr %header
  %field = getelementptr i8, ptr %header, i64 24
  %data = getelementptr i8, ptr %header, i64 48
  store ptr %data, ptr %field
  br label %done
done:
  ret ptr %header
}

define void @plain_count(ptr %header, i64 %change) {
  %exists = icmp ne ptr %header, null
  br i1 %exists, label %count, label %done
count:
  %old = load i64, ptr %header
  %new = add i64 %old, %change
  store i64 %new, ptr %header
  %unused = icmp eq i64 %new, 0
  br i1 %unused, label %release, label %done
release:
  call void @free(ptr %header)
  br label %done
done:
  ret void
}

define void @plain_incref(ptr %header) {
  call void @plain_count(ptr %header, i64 1)
  ret void
}

define void @plain_decref(ptr %header) {
  call void @plain_count(ptr %header, i64 -1)
  ret void
}
"""
_REPLACED = {"MemInfo_alloc_aligned", "incref", "decref"}
_HARMLESS = {"MemInfo_call_dtor", "MemInfo_data_fast", "Free"}

_REWRITES = {
    rf"(call [^@\n]*)@NRT_({'|'.join(_REPLACED)})\(": r"\1@plain_\2(",
    # In the text, since older releases of llvmlite put this attribute in the wrong place.
    r"(?m)^define .*\)(?: \w*unnamed_addr)?": r"\g<0> alwaysinline",
    r" noinline\b": " alwaysinline",
    # Loops that were optimised for any length are marked as finished. Their length is now known.
    r", !llvm\.loop !\d+": "",
    # `max` and `min` ask C to reshape an array of no dimensions to one of a single number, which
    # always works. Arguments 6 and 7 are where to put its stride, and that stride.
    r"(%\S+) = (?:tail )?call i32 @numba_attempt_nocopy_reshape\(i64 0, [^,]+, [^,]+, i64 1, "
    r"[^,]+, ptr [^%,]*(%[^,]+), (i64 \d+), i32 0\).*": r"store \3, ptr \2\n\1 = add i32 0, 1",
}


class MachineCode(NamedTuple):
    """The address of a C function, which is valid for as long as `owner` lives."""

    address: int
    owner: Any


def flatten(function: Any) -> MachineCode:
    """Compile a `numba.cfunc` anew. One that uses lists or other containers is left as it is."""
    code = function.inspect_llvm()
    if set(re.findall(r"call [^@\n]*@NRT_(\w+)", code)) - _REPLACED - _HARMLESS:
        return MachineCode(function.address, function)
    code += _PLAIN_COUNTING
    for pattern, replacement in _REWRITES.items():
        code = re.sub(pattern, replacement, code)
    module = llvm.parse_assembly(code)
    for part in module.functions:
        if not part.is_declaration and part.name != function.native_name:
            part.linkage = "internal"
    module.verify()  # Or LLVM would end the process.
    machine = target_machine()
    for _ in range(3):  # Each array that is removed brings the next one into view.
        passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(3))
        passes.getModulePassManager().run(module, passes)
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    return MachineCode(engine.get_function_address(function.native_name), (engine, function))
