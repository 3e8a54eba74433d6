; The stack protector's check comes between a tail call and the copies of its arguments, which are then erased.
target triple = "aarch64-unknown-linux-gnu"

define tailcc i64 @pass(ptr %next, i64 %a) nounwind sspreq "branch-target-enforcement" {
  %result = tail call tailcc i64 %next(i64 %a, i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8)
  ret i64 %result
}
