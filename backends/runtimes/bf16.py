"""Two functions of LLVM's run-time library, which the torch-mlir wheel does not ship."""

ROUNDING_TO_BF16 = """
// Generated code calls these on a CPU that has no instruction for rounding to bf16.
// To the nearest, and at a tie to the even one. A NaN stays a NaN.
llvm.func @__truncsfbf2(%x: f32) -> bf16 {
  %one = llvm.mlir.constant(1 : i32) : i32
  %sixteen = llvm.mlir.constant(16 : i32) : i32
  %under_half = llvm.mlir.constant(0x7FFF : i32) : i32
  %quiet = llvm.mlir.constant(0x400000 : i32) : i32
  %bits = llvm.bitcast %x : f32 to i32
  %kept = llvm.lshr %bits, %sixteen : i32
  %odd = llvm.and %kept, %one : i32
  %bias = llvm.add %under_half, %odd : i32
  %rounded = llvm.add %bits, %bias : i32
  %nan = llvm.or %bits, %quiet : i32
  %is_nan = llvm.fcmp "uno" %x, %x : f32
  %chosen = llvm.select %is_nan, %nan, %rounded : i1, i32
  %high = llvm.lshr %chosen, %sixteen : i32
  %short = llvm.trunc %high : i32 to i16
  %result = llvm.bitcast %short : i16 to bf16
  llvm.return %result : bf16
}

// By way of f32. That step rounds an inexact value to the odd neighbour, so that it makes no tie.
llvm.func @__truncdfbf2(%x: f64) -> bf16 {
  %near = llvm.fptrunc %x : f64 to f32
  %back = llvm.fpext %near : f32 to f64
  %size = llvm.intr.fabs(%x) : (f64) -> f64
  %size_back = llvm.intr.fabs(%back) : (f64) -> f64
  %grew = llvm.fcmp "ogt" %size_back, %size : f64
  %inexact = llvm.fcmp "one" %back, %x : f64
  %step = llvm.zext %grew : i1 to i32
  %sticky = llvm.zext %inexact : i1 to i32
  %bits = llvm.bitcast %near : f32 to i32
  %cut = llvm.sub %bits, %step : i32
  %odd = llvm.or %cut, %sticky : i32
  %single = llvm.bitcast %odd : i32 to f32
  %result = llvm.call @__truncsfbf2(%single) : (f32) -> bf16
  llvm.return %result : bf16
}
"""
