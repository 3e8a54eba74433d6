; PowerPC's setjmp is a call that preserves nothing, and the longjmp restores the base pointer. The code is right.
target triple = "powerpc-unknown-linux-gnu"

@table = external dso_local constant [4096 x i8]
declare void @callee()
declare i32 @personality(...)
@sink = external dso_local global [4096 x i8], align 256
declare void @look(ptr)
declare i32 @setjmp(ptr) returns_twice
declare ptr @llvm.stacksave()
declare void @llvm.stackrestore(ptr)
declare i32 @llvm.eh.sjlj.setjmp(ptr)

define  i32 @f(i64 %extra0, i32 %extra1, i32 %extra2, i32 %extra3, i32 %extra4, i32 %extra5, i32 %extra6, i32 %extra7, i32 %extra8) #0 personality ptr @personality {
start:
  %early = call i32 asm sideeffect "", "={r21}"()
  %again = call i32 @llvm.eh.sjlj.setjmp(ptr @sink)
  %leaves = icmp ne i32 %again, 0
  br i1 %leaves, label %leave, label %b0
leave:
  store volatile i32 %early, ptr @sink
  ret i32 %extra8
b0:
  %t6 = load volatile i32, ptr @sink
  ret i32 %t6
}

attributes #0 = { "target-features"="+altivec" alignstack=64 }
