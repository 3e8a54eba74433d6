; It is right: a dead copy into r4 is dropped, and the return itself restores r4.
target triple = "thumbv7-unknown-linux-gnueabihf"
declare void @callee()
declare i32 @personality(...)
@sink = external dso_local global [4096 x i8], align 256
declare void @look(ptr)
define  void @f(i32 %arg0, i32 %arg1) #0 personality ptr @personality {
start:
  br label %b0
b0:
  %b0.0 = phi i32 [ %arg0, %start ]
  %b0.1 = phi i32 [ %arg1, %start ]
  %t1 = call { i32, i32, i32, i32 } asm sideeffect "", "=r,=r,=r,=r"()
  %t2 = extractvalue { i32, i32, i32, i32 } %t1, 0
  %t3 = extractvalue { i32, i32, i32, i32 } %t1, 1
  %t4 = extractvalue { i32, i32, i32, i32 } %t1, 2
  %t5 = extractvalue { i32, i32, i32, i32 } %t1, 3
  invoke void @callee() to label %b0.returned unwind label %b0.pad
b0.pad:
  %b0.thrown = landingpad { ptr, i32 } cleanup
  br label %b2
b0.returned:
  br label %b1
b1:
  ret void
b2:
  %b2.0 = phi i32 [ %b0.0, %b0.pad ]
  %b2.1 = phi i32 [ %b0.1, %b0.pad ]
  %b2.2 = phi i32 [ %t2, %b0.pad ]
  %b2.3 = phi i32 [ %t3, %b0.pad ]
  %b2.4 = phi i32 [ %t4, %b0.pad ]
  %b2.5 = phi i32 [ %t5, %b0.pad ]
  call void asm sideeffect "", "r,r,r,r,r,r"(i32 %b2.4, i32 %b2.0, i32 %b2.1, i32 %b2.5, i32 %b2.3, i32 %b2.2)
  ret void
}
attributes #0 = { "target-features"="+neon" }
