; LLVM 22: llc -O2 -mtriple=armv7-linux-gnueabihf. The callee pops 8 bytes, and the caller makes up for 16.
declare tailcc void @six(i32, i32, i32, i32, i32, i32)
define i32 @calls(i32 %a) nounwind {
  call tailcc void @six(i32 1, i32 2, i32 3, i32 4, i32 5, i32 %a)
  ret i32 %a
}
