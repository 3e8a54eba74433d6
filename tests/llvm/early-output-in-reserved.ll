; The coalescer gives an early-clobber output the reserved register that is the same asm's input.
target triple = "aarch64-unknown-linux-gnu"

define i64 @successor(i64 %a) nounwind "target-features"="+reserve-x20" {
  %sum = call i64 asm sideeffect "mov $0, #1\0Aadd $0, $0, $1", "=&r,{x20}"(i64 %a)
  %copy = call i64 asm sideeffect "mov $0, $1", "=r,{x20}"(i64 %sum)
  ret i64 %copy
}
