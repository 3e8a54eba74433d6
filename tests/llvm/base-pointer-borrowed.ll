; An asm's input is in s1, the base pointer. Its reload is hoisted over a call, which does not read s1, so the code is right.
target triple = "riscv64-unknown-linux-gnu"
@sink = external dso_local global [4096 x i8], align 256
declare void @look(ptr)
declare i32 @setjmp(ptr) returns_twice
declare ptr @llvm.stacksave()
declare void @llvm.stackrestore(ptr)
define void @f() #0 {
start:
  br label %b0
b0:
  %t1 = call i64 asm sideeffect "", "=r"()
  br label %b1
b1:
  %b1.0 = phi i64 [ %t1, %b0 ], [ %b1.0, %b1 ]
  %t2 = call i32 @setjmp(ptr @sink) returns_twice
  store volatile i32 %t2, ptr @sink
  %t3 = call { i64, i64, i64, i64, i64, i64 } asm sideeffect "", "=r,=r,=r,=r,=r,=r,~{x26}"()
  %t4 = extractvalue { i64, i64, i64, i64, i64, i64 } %t3, 0
  %t5 = extractvalue { i64, i64, i64, i64, i64, i64 } %t3, 1
  %t6 = extractvalue { i64, i64, i64, i64, i64, i64 } %t3, 2
  %t7 = extractvalue { i64, i64, i64, i64, i64, i64 } %t3, 3
  %t8 = extractvalue { i64, i64, i64, i64, i64, i64 } %t3, 4
  %t9 = extractvalue { i64, i64, i64, i64, i64, i64 } %t3, 5
  %t10 = call i64 asm sideeffect "", "={x11}"()
  %t12 = load volatile i64, ptr @sink
  %t11.saved = call ptr @llvm.stacksave()
  %t11.size = and i64 %t12, 65535
  %t11 = alloca i8, i64 %t11.size, align 128
  call void @look(ptr %t11)
  call void @llvm.stackrestore(ptr %t11.saved)
  call void asm sideeffect "", "r,r,r,r,r,r,r,{x9}"(i64 %t6, i64 %t5, i64 %t4, i64 %t10, i64 %t9, i64 %t7, i64 %t8, i64 %b1.0)
  br label %b1
}

attributes #0 = { "target-features"="+m,+f,+d,+c" }
