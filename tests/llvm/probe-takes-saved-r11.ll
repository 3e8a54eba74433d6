; The loop of probes uses r11, which this function must keep.
define void @f() nounwind "no_caller_saved_registers" "probe-stack"="inline-asm" {
  %a = alloca [100000 x i8]
  store volatile i8 1, ptr %a
  ret void
}
