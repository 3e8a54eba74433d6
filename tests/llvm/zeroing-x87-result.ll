; LLVM 16, 19, 22: llc -O2 -mtriple=x86_64. To clear the x87 registers the epilogue pushes eight zeros, over the result.
define x86_fp80 @square(x86_fp80 %a) "zero-call-used-regs"="all" {
  %r = fmul x86_fp80 %a, %a
  ret x86_fp80 %r
}
