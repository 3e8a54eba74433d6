; LLVM 22: llc -O2 -mtriple=aarch64. The frame has 8 bytes for the call's argument, and the callee owns and pops 16, with %cell.
declare tailcc void @nine(i64, i64, i64, i64, i64, i64, i64, i64, i64)
define i64 @calls(i64 %a) nounwind "frame-pointer"="all" {
  %cell = alloca i64
  store volatile i64 %a, ptr %cell
  call tailcc void @nine(i64 0, i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8)
  %kept = load volatile i64, ptr %cell
  ret i64 %kept
}
