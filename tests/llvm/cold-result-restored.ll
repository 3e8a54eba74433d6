; LLVM 22: llc -O2 -mtriple=x86_64. xmm0 is callee-saved under coldcc, so the epilogue restores it over the result.
define coldcc double @second(double %a, double %b) nounwind {
  ret double %b
}
