; A register for scalar spills is marked undefined in the loop's header while %last is live in it. Nothing else takes the register, so the code is right.
define amdgpu_kernel void @loops() {
start:
  %a = call <16 x i32> asm sideeffect "", "=s"()
  %b = call <16 x i32> asm sideeffect "", "=s"()
  %c = call <16 x i32> asm sideeffect "", "=s"()
  %d = call <16 x i32> asm sideeffect "", "=s"()
  br label %head
head:
  %last = phi i32 [ undef, %start ], [ %next, %head ]
  %next = call i32 asm sideeffect "", "=s,s"(i32 %last)
  %more = icmp ne i32 %next, 0
  br i1 %more, label %head, label %done
done:
  call void asm sideeffect "", "s,s,s,s"(<16 x i32> %a, <16 x i32> %b, <16 x i32> %c, <16 x i32> %d)
  ret void
}
