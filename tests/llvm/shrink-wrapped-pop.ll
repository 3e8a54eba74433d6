; LLVM 22: llc -O2 -mtriple=aarch64. The early exit leaves the arguments on the stack, which a tailcc function must pop.
declare void @look()
define tailcc void @leaves(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, i64 %h, i64 %i) nounwind {
  %is_done = icmp eq i64 %a, 1
  br i1 %is_done, label %done, label %work
work:
  call void @look()
  br label %done
done:
  ret void
}
