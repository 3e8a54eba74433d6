; The result is in the register of the second input, and the expansion puts the first there before it reads that.
declare <vscale x 4 x i32> @llvm.aarch64.sve.bic.nxv4i32(<vscale x 4 x i1>, <vscale x 4 x i32>, <vscale x 4 x i32>)

define <vscale x 4 x i32> @f(<vscale x 4 x i1> %p, <vscale x 4 x i32> %a, <vscale x 4 x i32> %b) {
  %z = select <vscale x 4 x i1> %p, <vscale x 4 x i32> %b, <vscale x 4 x i32> zeroinitializer
  %r = call <vscale x 4 x i32> @llvm.aarch64.sve.bic.nxv4i32(<vscale x 4 x i1> %p, <vscale x 4 x i32> %z, <vscale x 4 x i32> %a)
  ret <vscale x 4 x i32> %r
}
