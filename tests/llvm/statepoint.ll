; llc -O2 -mtriple=x86_64 -max-registers-for-gc-values=4. Right code: relocated pointers and deoptimisation state, in registers and in slots.
declare void @pause()
declare token @llvm.experimental.gc.statepoint.p0(i64, i32, ptr, i32, i32, ...)
declare ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token, i32, i32)
define i64 @collect(ptr addrspace(1) %a, ptr addrspace(1) %b, i32 %state, float %more) gc "statepoint-example" {
  %point = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 0, i32 0, ptr elementtype(void ()) @pause, i32 0, i32 0, i32 0, i32 0) ["deopt"(i32 %state, float %more), "gc-live"(ptr addrspace(1) %a, ptr addrspace(1) %b)]
  %a.moved = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %point, i32 0, i32 0)
  %b.moved = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %point, i32 1, i32 1)
  %x = load i64, ptr addrspace(1) %a.moved
  store i64 %x, ptr addrspace(1) %b.moved
  ret i64 %x
}
