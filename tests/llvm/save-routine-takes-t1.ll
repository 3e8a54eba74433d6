; Shrink-wrapping puts the call of __riscv_save_4, which overwrites t1, where t1 is live.
target triple = "riscv64-unknown-linux-gnu"

define i64 @keep(i64 %a) nounwind "target-features"="+save-restore" {
entry:
  %held = call i64 asm sideeffect "addi $0, $1, 1", "={x6},r"(i64 %a)
  %is_done = icmp eq i64 %a, 0
  br i1 %is_done, label %done, label %body
body:
  %copy = call i64 asm sideeffect "mv $0, $1", "=r,{x6},~{x8},~{x9},~{x18},~{x19}"(i64 %held)
  ret i64 %copy
done:
  ret i64 0
}
