; The stack pointer moves between one round of a probed alloca and the next.
target triple = "x86_64-unknown-linux-gnu"

@table = external dso_local constant [4096 x i8]
declare void @callee()
declare i32 @personality(...)
@sink = external dso_local global [4096 x i8], align 256
declare void @look(ptr)
declare i32 @setjmp(ptr) returns_twice
declare ptr @llvm.stacksave()
declare void @llvm.stackrestore(ptr)
declare tailcc i64 @callee7(i32, double)

define  void @f() #0 personality ptr @personality {
start:
  br label %b0
b0:
  br label %b1
b1:
  %t3 = load volatile i64, ptr @sink
  %t2.size = and i64 %t3, 65535
  %t2 = alloca i8, i64 %t2.size, align 16
  call void @look(ptr %t2)
  %t5 = load volatile i32, ptr @sink
  %t6 = load volatile double, ptr @sink
  %t4 = call tailcc i64 @callee7(i32 %t5, double %t6)
  store volatile i64 %t4, ptr @sink
  br label %b1
}

attributes #0 = { "target-features"="+avx2,+egpr,+push2pop2,+ppx" "probe-stack"="probe" }
