; LLVM 22: llc -O2 -mtriple=powerpc-linux-gnu. cr4 is saved in one slot and restored from that of r16.
define void @clobbers() nounwind {
  call void asm sideeffect "cmpwi 4, 1, 0", "~{r16},~{f15},~{cr4}"()
  ret void
}
