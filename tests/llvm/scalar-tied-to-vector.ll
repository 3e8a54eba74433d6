; A constant in a scalar register is tied to a vector result, under a narrowed mask.
define amdgpu_kernel void @ties() {
  %own = call i32 asm sideeffect "", "=v"()
  %skips = icmp eq i32 %own, 1
  br i1 %skips, label %done, label %some
some:
  %r = call i32 asm sideeffect "", "={v2},0"(i32 1)
  br label %done
done:
  ret void
}
