; LLVM 16, 19, 22: llc -O2 -mtriple=aarch64. The epilogue pops the arguments before it authenticates the return address, which was signed with another stack pointer.
declare void @pause()
define tailcc void @pops(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, i64 %h, i64 %i, i64 %j) "sign-return-address"="all" {
  call void @pause()
  ret void
}
