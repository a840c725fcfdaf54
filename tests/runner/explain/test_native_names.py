"""Names that a person can read."""

import pytest

from runner.explain.native_names import function_name, kernel_name, library_name


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("erff", "erff"),
        ("f", "f"),
        ("", ""),
        ("DOUBLE_clip.part.0.cold", "DOUBLE_clip"),
        ("exp@@GLIBC_2.29", "exp"),
        ("_ZN2ns12_GLOBAL__N_14sortIfEEvPT_l._omp_fn.0", "ns::sort"),
        ("_ZZN2ns6kernelEvENKUliE_clEi", "ns::kernel"),
        ("_ZNKR2ns3Box4nameB5cxx11Ev", "ns::Box::name"),
        ("_ZN2nsltIfEEbT_S1_", "ns::operator<"),
        ("_ZN2nsmiIfEET_S1_S1_", "ns::operator-"),
        ("_Znwm", "operator new"),
        ("_Z9partitionI11avx2_vectorIfEfElPT0_", "partition<avx2_vector>"),
        ("_ZN3c1012function_refIFviEE11callback_fnIZN2at6kernelEvEUliE_EEvli", "at::kernel"),
        ("_ZN3c1012function_refIFviEE11callback_fnIPS1_EEvli", "c10::function_ref::callback_fn"),
        ("_ZNSt17_Function_handlerIFviEZN2ns4workEvEUliE_E9_M_invokeERKSt9_Any_dataOi", "ns::work"),
        ("_Znot_a_name", "_Znot_a_name"),
        ("x" * 500, "x" * 80 + "..."),
    ],
)
def test_a_symbol_is_cut_down_to_the_name_that_tells(symbol, name):
    assert function_name(symbol) == name


@pytest.mark.parametrize(
    ("signature", "name"),
    [
        ("ampere_sgemm_128x64_nn", "ampere_sgemm_128x64_nn"),
        ("Memcpy DtoD (Device -> Device)", "Memcpy DtoD (Device -> Device)"),
        (
            "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>, "
            "std::array<char*, 3ul> >(int, at::native::CUDAFunctor_add<float>)",
            "at::native::vectorized_elementwise_kernel<at::native::CUDAFunctor_add>",
        ),
        (
            "void at::native::elementwise_kernel<128, 2, at::native::gpu_kernel_impl<at::native::"
            "(anonymous namespace)::erf_cuda(at::TensorIteratorBase&)::{lambda()#2}::operator()() "
            "const::{lambda(float)#1}>(at::TensorIteratorBase&)::{lambda(int)#1}>(int)",
            "at::native::elementwise_kernel<at::native::erf_cuda>",
        ),
    ],
)
def test_a_kernel_keeps_its_wrapper_and_what_that_runs(signature, name):
    assert kernel_name(signature) == name


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/lib/libm.so.6", "libm.so.6"),
        ("/a/_multiarray_umath.cpython-311-x86_64-linux-gnu.so", "_multiarray_umath.so"),
        ("/a b/libgomp-a34b3233.so.1 (deleted)", "libgomp.so.1"),
        ("", "JIT code"),
    ],
)
def test_a_library_has_one_name_in_every_build(path, name):
    assert library_name(path) == name
