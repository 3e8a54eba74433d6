; The block that aligns the stack with inline probes is lost, with the start of the prologue.
target triple = "x86_64-unknown-linux-gnu"

@sink = external dso_local global [4096 x i8], align 256

define void @f() #0 {
start:
  %t1 = alloca [2290 x i8], align 8192
  br label %b0
b0:
  %t1.at = getelementptr i8, ptr %t1, i32 2034
  %t1.0 = load volatile <32 x i32>, ptr %t1.at, align 2
  store volatile <32 x i32> %t1.0, ptr @sink, align 16
  ret void
}

attributes #0 = { "target-features"="+avx2" "probe-stack"="inline-asm" }
