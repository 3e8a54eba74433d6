; LLVM 22: llc -O2 -mtriple=thumbv8.1m.main-none-eabi -mattr=+pacbti. The arguments are popped before the return address is authenticated.
declare void @pause()
define tailcc void @pops(i32 %a, i32 %b, i32 %c, i32 %d, i32 %e, i32 %f) "sign-return-address"="all" {
  call void @pause()
  ret void
}
