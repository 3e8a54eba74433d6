; LLVM 22: llc -O2 -mtriple=aarch64-w64-windows-gnu. The call of __chkstk overwrites lr, from which the return address is then taken.
declare ptr @llvm.returnaddress(i32)
define ptr @caller() nounwind {
  %large = alloca [9000 x i8]
  store volatile i8 1, ptr %large
  %address = call ptr @llvm.returnaddress(i32 0)
  ret ptr %address
}
