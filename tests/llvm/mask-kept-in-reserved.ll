; A kernel keeps its mask in a reserved pair round a whole-wave spill. This is right.
target triple = "amdgcn-amd-amdhsa"

declare void @callee()

define amdgpu_kernel void @f(<2 x i32> %arg0) #0 {
start:
  br label %b0
b0:
  %t1 = call i32 asm sideeffect "", "=s"()
  switch i32 %t1, label %b2 [ i32 1, label %b1 ]
b1:
  %b1.1 = phi <2 x i32> [ <i32 1, i32 1>, %b0 ]
  br label %b5
b2:
  %b2.1 = phi <2 x i32> [ <i32 1, i32 1>, %b0 ]
  call void @callee()
  %t2 = call <16 x i32> asm sideeffect "", "=v,~{s[36:37]},~{s[38:39]},~{s[48:49]},~{s[50:51]},~{s[52:53]},~{s[54:55]},~{s[64:65]},~{s[66:67]},~{s[68:69]},~{s[70:71]},~{s[80:81]},~{s[82:83]},~{s[84:85]},~{s[86:87]}"()
  call void @callee()
  %t3 = call i32 asm sideeffect "", "=s"()
  switch i32 %t3, label %b3 [ i32 1, label %b4 ]
b3:
  %b3.1 = phi <2 x i32> [ %b2.1, %b2 ]
  br label %b5
b4:
  %b4.2 = phi <16 x i32> [ %t2, %b2 ]
  call void asm sideeffect "", "{v[50:65]}"(<16 x i32> %b4.2)
  ret void
b5:
  %b5.1 = phi <2 x i32> [ %b1.1, %b1 ], [ %b3.1, %b3 ]
  call void @callee()
  call void asm sideeffect "", "~{s[36:37]},~{s[38:39]},~{s[48:49]},~{s[50:51]},~{s[52:53]},~{s[54:55]},~{s[64:65]},~{s[66:67]},~{s[68:69]},~{s[70:71]},~{s[80:81]},~{s[82:83]},~{s[84:85]},~{s[86:87]}"()
  %t6 = call i32 asm sideeffect "", "=s"()
  switch i32 %t6, label %b9 [ i32 1, label %b6 i32 2, label %b7 ]
b6:
  br label %b8
b7:
  br label %b8
b8:
  ret void
b9:
  %b9.1 = phi <2 x i32> [ %b5.1, %b5 ]
  call void @callee()
  call void asm sideeffect "", "s,~{s[36:37]},~{s[38:39]},~{s[48:49]},~{s[50:51]},~{s[52:53]},~{s[54:55]},~{s[64:65]},~{s[66:67]},~{s[68:69]},~{s[70:71]},~{s[80:81]},~{s[82:83]},~{s[84:85]},~{s[86:87]}"(<2 x i32> %b9.1)
  br label %b10
b10:
  ret void
}

attributes #0 = { "target-cpu"="gfx90a" }
