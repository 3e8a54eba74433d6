; The program pushes and pops the flags itself.
declare i64 @llvm.x86.flags.read.u64()
declare void @llvm.x86.flags.write.u64(i64)

define i64 @f(i64 %a) nounwind {
  %s = alloca i64
  store volatile i64 %a, ptr %s
  %x = call i64 @llvm.x86.flags.read.u64()
  call void @llvm.x86.flags.write.u64(i64 %x)
  %r = load volatile i64, ptr %s
  ret i64 %r
}
