; The `or` of an undefined value is spilled, by folding a slot that nothing has written into it.
target triple = "i686-unknown-linux-gnu"

@table = external dso_local constant [4096 x i8]
declare void @callee()
declare i32 @personality(...)
@sink = external dso_local global [4096 x i8], align 256
declare void @look(ptr)
declare i32 @setjmp(ptr) returns_twice
declare ptr @llvm.stacksave()
declare void @llvm.stackrestore(ptr)

define  void @f() #0 personality ptr @personality {
start:
  %t9 = load volatile <4 x i32>, ptr @sink, align 16
  br label %b0
b0:
  %t1 = call i32 asm sideeffect "", "=r"()
  %t2 = call i32 asm sideeffect "", "=r"()
  %t3 = call i32 asm sideeffect "", "=r"()
  %t4 = sub i32 undef, -1
  br label %b1
b1:
  %b1.1 = phi i32 [ %t1, %b0 ], [ %b1.1, %b1.e0 ]
  %b1.2 = phi i32 [ %t2, %b0 ], [ %b1.2, %b1.e0 ]
  %b1.3 = phi i32 [ %t3, %b0 ], [ %b1.3, %b1.e0 ]
  %b1.4 = phi i32 [ %t4, %b0 ], [ %b1.4, %b1.e0 ]
  call void asm sideeffect "", "r"(i32 %b1.1)
  %t6 = lshr i32 %b1.2, 0
  %t7 = call i32 asm sideeffect "", "=r,r"(i32 %t6)
  %t8 = call i32 asm sideeffect "", "=r,r"(i32 %b1.3)
  %t9.other = call i32 asm sideeffect "", "={eax}"()
  store volatile <4 x i32> %t9, ptr @sink, align 16
  call void asm sideeffect "", "{eax}"(i32 %t9.other)
  call void asm sideeffect "", "r"(i32 %t7)
  %t12 = or i32 %b1.4, 26
  callbr void asm sideeffect "", "!i"() to label %b1.e0 [label %b1.e1]
b1.e0:
  br label %b1
b1.e1:
  br label %b2
b2:
  %b2.6 = phi i32 [ %t8, %b1.e1 ]
  %b2.7 = phi i32 [ %t12, %b1.e1 ]
  call void asm sideeffect "", "r"(i32 %b2.6)
  call void @callee()
  call void asm sideeffect "", "r"(i32 %b2.7)
  ret void
}

attributes #0 = { "target-features"="+sse2" }
