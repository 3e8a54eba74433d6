; LLVM 22: llc -O0. PHI elimination gives two PHIs with the same inputs one register, and copies to it only after the asm goto. So the second round has 0 for 5, and main returns 8 for 6.
target triple = "x86_64-unknown-linux-gnu"
@rounds = dso_local global i32 0
define i32 @main() {
start:
  %first = call i32 asm sideeffect "movl $$0, $0", "=r"()
  %other = call i32 asm sideeffect "movl $$5, $0", "=r"()
  %skip = icmp eq i32 %first, 9
  br i1 %skip, label %done, label %loop
done:
  %last = phi i32 [ %first, %start ], [ %other, %loop ]
  %n = load volatile i32, ptr @rounds
  %r = add i32 %n, %last
  ret i32 %r
loop:
  %round = phi i32 [ %first, %start ], [ %other, %loop ]
  callbr void asm sideeffect "cmpl $$5, $0; je 1f; incl rounds(%rip); cmpl $$3, rounds(%rip); jl ${1:l}; 1:", "r,!i,~{memory},~{flags}"(i32 %round) to label %done [label %loop]
}
