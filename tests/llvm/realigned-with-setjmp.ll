; The epilogue adds the size of the frame to the frame pointer, though the stack was realigned.
target triple = "powerpc-unknown-linux-gnu"

@sink = external dso_local global [4096 x i8], align 256
declare void @look(ptr)
declare i32 @setjmp(ptr) returns_twice

define void @f() #0 {
start:
  %t2 = alloca [8224 x i8], align 32
  br label %b0
b0:
  %t1 = call i32 @setjmp(ptr @sink) returns_twice
  store volatile i32 %t1, ptr @sink
  %t2.at = getelementptr i8, ptr %t2, i32 8208
  call void @look(ptr %t2.at)
  ret void
}

attributes #0 = { "target-features"="+altivec" }
