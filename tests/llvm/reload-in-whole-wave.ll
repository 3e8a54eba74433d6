; A reload is put where all lanes are switched on, and destroys what inactive lanes hold.
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %p, i32 %v3.1, i1 %t14) {
  br label %b8

b8:
  %v2.0 = phi i32 [ 0, %0 ], [ %v2.1, %b12 ]
  br i1 %t14, label %b10, label %b11

b10:
  store i32 %v2.0, ptr addrspace(1) null, align 4
  br label %b12

b11:
  %t25 = call i32 @llvm.amdgcn.set.inactive.i32(i32 %v3.1, i32 0)
  %t28 = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %t25)
  br label %b12

b12:
  %v2.1 = phi i32 [ 0, %b10 ], [ %t28, %b11 ]
  call void asm sideeffect "", "~{v0},~{v1},~{v2},~{v3},~{v4},~{v5},~{v6},~{v7},~{v8},~{v9}"()
  %t34 = load volatile i32, ptr addrspace(1) %p, align 4
  br i1 %t14, label %b8, label %b9

b9:
  store i32 %t34, ptr addrspace(1) null, align 4
  ret void
}

declare i32 @llvm.amdgcn.set.inactive.i32(i32, i32)

declare i32 @llvm.amdgcn.strict.wwm.i32(i32)
