import pytest

STRINGS = "(string[1] x) => (string[1] y) { y = Identity(x) }"
REPLACE = "inlay.replace_onnxruntime(memory='24MiB')"
IMPORT = "import onnxruntime as ort; from onnxruntime import InferenceSession"


@pytest.mark.parametrize(
    "opening",
    [
        f"{REPLACE}; {IMPORT}",
        f"{IMPORT}; {REPLACE}",
        f"sys.modules['onnxruntime'] = None; {REPLACE}; {IMPORT}; assert not hasattr(ort, '__file__')",
    ],
    ids=["before the import", "after the import", "not installed"],
)
def test_a_library_gets_inlay(script, network, opening):
    printed = script(
        f"""
        import inlay
        {opening}
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        session = InferenceSession(args[0], sess_options=options, providers=ort.get_available_providers())
        y, = session.run(None, dict(x0=np.zeros((2, 1024), np.float32)), ort.RunOptions())
        print(isinstance(session, inlay.InferenceSession), isinstance(session, ort.InferenceSession), y.any())
        print(session.fork().summary["process_bytes"] <= 24 << 20)
        binding = ort.IOBinding(session)
        binding.bind_cpu_input("x0", y)
        binding.bind_output("x8")
        session.run_with_iobinding(binding)
        assert np.array_equal(binding.get_outputs()[0], y)
        """,
        network,
    )
    assert printed.split() == ["True", "True", "False", "True"]


def test_a_refusal_raises_or_is_reported(script, write, network):
    printed = script(
        """
        import inlay, onnxruntime, pytest
        inlay.replace_onnxruntime()
        with pytest.raises(inlay.Unsupported, match="string"):
            onnxruntime.InferenceSession(args[0])
        inlay.replace_onnxruntime(memory="1MiB", fallback=True)
        with pytest.warns(inlay.FallbackWarning, match="string"):
            session = onnxruntime.InferenceSession(args[0], inlay.SessionOptions(), ["CPUExecutionProvider"])
        assert not isinstance(onnxruntime.IOBinding(session), inlay.IOBinding)
        with pytest.raises(inlay.InvalidArgument, match="lots"):
            onnxruntime.InferenceSession(args[1], memory="lots")
        print(session.run(None, dict(x=["text"]))[0][0], isinstance(session, onnxruntime.InferenceSession))
        with pytest.raises(inlay.NotEnoughMemory):
            onnxruntime.InferenceSession(args[1], dims=dict(batch=1))
        with pytest.raises(inlay.InvalidArgument, match="memory"):
            inlay.replace_onnxruntime(memory="some")
        """,
        write(STRINGS),
        network,
    )
    assert printed == "text True"


def test_a_run_that_only_inlay_refuses(script, write):
    printed = script(
        """
        import inlay, onnxruntime, pytest
        inlay.replace_onnxruntime(fallback=True)
        session = onnxruntime.InferenceSession(args[0])
        assert isinstance(session, onnxruntime.InferenceSession)
        with pytest.warns(inlay.FallbackWarning, match="must be n = 1"):
            print(session.run(None, dict(a=[1.0], b=[1.0, 2.0]))[0])
        with pytest.raises(inlay.InvalidArgument, match="lacks the input 'b'"):
            session.run(None, dict(a=[1.0]))
        """,
        write("(float[n] a, float[n] b) => (float[?] y) { y = Add(a, b) }"),
    )
    assert printed == "[2. 3.]"
