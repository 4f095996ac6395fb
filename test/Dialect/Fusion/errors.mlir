// RUN: kiln-opt %s --split-input-file --verify-diagnostics

func.func @alone(%choice: i64) {
  // expected-error @+1 {{must stand in a fused kernel}}
  fusion.phase @code[%choice]() single @single loop 0 conflicts []
  return
}

// -----

func.func @computed() attributes {fusion.kernel} {
  %choice = arith.constant 0 : i64
  // expected-error @+1 {{needs an argument of its kernel as its choice}}
  fusion.phase @code[%choice]() single @single loop 0 conflicts []
  return
}

// -----

func.func @far(%choice: i64) attributes {fusion.kernel} {
  // expected-error @+1 {{needs distances from 1 to 8}}
  fusion.phase @code[%choice]() single @single loop 0 conflicts [] {wait = 9}
  return
}

// -----

func.func @missing(%choice: i64) attributes {fusion.kernel} {
  // expected-error @+1 {{must name a gpu.module with a kernel}}
  fusion.phase @code[%choice]() single @single loop 0 conflicts []
  return
}

// -----

gpu.module @code {
  gpu.func @code(%size: i64) kernel {
    gpu.return
  }
}

func.func @short(%choice: i64) attributes {fusion.kernel} {
  // expected-error @+1 {{must give what each of its kernels takes}}
  fusion.phase @code[%choice]() single @single loop 0 conflicts []
  return
}
