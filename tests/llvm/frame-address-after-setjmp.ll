; The mask of __builtin_setjmp names the frame pointer, which it does not change.
target triple = "x86_64-unknown-linux-gnu"

declare i32 @llvm.eh.sjlj.setjmp(ptr)
declare ptr @llvm.frameaddress.p0(i32)

define ptr @frame(ptr %buffer) {
entry:
  %again = call i32 @llvm.eh.sjlj.setjmp(ptr %buffer)
  %is_first = icmp eq i32 %again, 0
  br i1 %is_first, label %first, label %second
first:
  %frame = call ptr @llvm.frameaddress.p0(i32 0)
  ret ptr %frame
second:
  ret ptr null
}
