; The probes that align the stack use eax, which holds an argument.
target triple = "i686-unknown-linux-gnu"

@sink = external dso_local global [4096 x i8], align 256

define void @f(i32 inreg %argument) #0 {
  %object = alloca i8, align 8192
  store volatile i8 1, ptr %object
  store volatile i32 %argument, ptr @sink
  ret void
}

attributes #0 = { "probe-stack"="inline-asm" }
