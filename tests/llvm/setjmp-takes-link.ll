; __builtin_setjmp finds its address with bcl, and a function with no call does not save the link register.
target triple = "powerpc64le-unknown-linux-gnu"

declare i32 @llvm.eh.sjlj.setjmp(ptr)

define i32 @mark(ptr %buffer) nounwind {
  %again = call i32 @llvm.eh.sjlj.setjmp(ptr %buffer)
  ret i32 %again
}
