; Scalable objects and spills beside fixed ones, in a plain frame and in one that is realigned and dynamic.
declare void @look(ptr, ptr)

define <vscale x 4 x i32> @spills(<vscale x 4 x i32> %v, <vscale x 8 x i32> %w, ptr %p) nounwind {
  %vector = alloca <vscale x 8 x i32>, align 16
  %cell = alloca [5000 x i8]
  store volatile <vscale x 8 x i32> %w, ptr %vector, align 16
  call void @look(ptr %vector, ptr %cell)
  %x = load volatile <vscale x 8 x i32>, ptr %vector, align 16
  store <vscale x 8 x i32> %x, ptr %p
  ret <vscale x 4 x i32> %v
}

define <vscale x 4 x i32> @dynamic(<vscale x 4 x i32> %v, i64 %n) nounwind "probe-stack"="inline-asm" {
  %wide = alloca i32, align 64
  %array = alloca i8, i64 %n
  call void @look(ptr %wide, ptr %array)
  ret <vscale x 4 x i32> %v
}
