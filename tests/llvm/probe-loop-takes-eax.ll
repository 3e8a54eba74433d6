; The loop that probes a large frame keeps its bound in eax, which holds an argument.
target triple = "i686-unknown-linux-gnu"

declare void @look(ptr)

define i32 @keep(i32 inreg %a) nounwind "probe-stack"="inline-asm" {
  %buffer = alloca [40000 x i8]
  call void @look(ptr %buffer)
  ret i32 %a
}
