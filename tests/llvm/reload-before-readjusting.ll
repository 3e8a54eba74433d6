; LLVM 22: llc -O0 -mtriple=aarch64. A reload stands between a call that pops its arguments and the subtraction that makes up for it.
@cell = external dso_local global i64
declare tailcc i64 @nine(i64, i64, i64, i64, i64, i64, i64, i64, i64)
define void @calls() nounwind {
  %a = load volatile i64, ptr @cell
  %b = call tailcc i64 @nine(i64 %a, i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8)
  store volatile i64 %b, ptr @cell
  ret void
}
