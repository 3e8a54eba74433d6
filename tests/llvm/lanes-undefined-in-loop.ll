; The register for scalar spills is marked undefined in the loop's header, so it is not reloaded there, and %last is lost.
define amdgpu_kernel void @loops() {
start:
  %a = call <16 x i32> asm sideeffect "", "=s"()
  %b = call <16 x i32> asm sideeffect "", "=s"()
  %c = call <16 x i32> asm sideeffect "", "=s"()
  %d = call <16 x i32> asm sideeffect "", "=s"()
  br label %head
head:
  %last = phi i32 [ undef, %start ], [ %next, %latch ]
  %next = call i32 asm sideeffect "", "=s,s"(i32 %last)
  call void asm sideeffect "", "s"(<16 x i32> %a)
  br label %body
body:
  call void asm sideeffect "", "s"(i32 %next)
  br label %latch
latch:
  %more = icmp ne i32 %next, 0
  br i1 %more, label %head, label %done
done:
  call void asm sideeffect "", "s,s,s,s"(<16 x i32> %a, <16 x i32> %b, <16 x i32> %c, <16 x i32> %d)
  ret void
}
