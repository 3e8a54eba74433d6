; The frame pointer is stored after a setjmp, whose pseudo lists it as lost. This is right.
target triple = "thumbv7-apple-ios"

@buffer = external global [5 x ptr]
declare ptr @llvm.frameaddress(i32)
declare i32 @llvm.eh.sjlj.setjmp(ptr)

define void @f() {
  %again = call i32 @llvm.eh.sjlj.setjmp(ptr @buffer)
  %is_first = icmp eq i32 %again, 0
  br i1 %is_first, label %first, label %end
first:
  %frame = call ptr @llvm.frameaddress(i32 0)
  store volatile ptr %frame, ptr @buffer
  br label %end
end:
  ret void
}
