// The few members of Unity, Barracuda 1.0 and Sentis 2 that the bundle's scripts use, with their real signatures.
// A "model" is a function that the test supplies. It is told the shape of the tensor that it was fed.
using System;

namespace UnityEngine
{
    public class MonoBehaviour { }
    public class TextAsset { public byte[] bytes; }
    public struct Color32 { public byte r, g, b, a; }

    public static class Debug
    {
        public static void Log(object message) { Console.WriteLine(message); }
        public static void LogError(object message) { Console.WriteLine("error: " + message); }
    }

    public class FakeModel { public Func<int[], float[], string, float[]> Compute; }
}

#if BARRACUDA
namespace Unity.Barracuda
{
    public class NNModel : UnityEngine.FakeModel { }
    public class Model { internal NNModel Asset; }
    public static class ModelLoader { public static Model Load(NNModel model) { return new Model { Asset = model }; } }

    public class Tensor : IDisposable
    {
        internal readonly int[] Shape;
        readonly float[] data;
        public Tensor(int n, int h, int w, int c, float[] srcData) { Shape = new[] { n, h, w, c }; data = srcData; }
        public int length { get { return data.Length; } }
        public float[] ToReadOnlyArray() { return data; }
        public void Dispose() { }
    }

    public interface IWorker : IDisposable
    {
        IWorker Execute(Tensor input);
        Tensor PeekOutput(string name);
    }

    public static class WorkerFactory
    {
        public enum Device { GPU, CPU, Auto }
        public static IWorker CreateWorker(Model model, Device device) { return new Worker { Asset = model.Asset }; }
    }

    class Worker : IWorker
    {
        internal NNModel Asset;
        Tensor fed;
        public IWorker Execute(Tensor input) { fed = input; return this; }
        public Tensor PeekOutput(string name) { return new Tensor(1, 1, 1, 1, Asset.Compute(fed.Shape, fed.ToReadOnlyArray(), name)); }
        public void Dispose() { }
    }
}
#else
namespace Unity.InferenceEngine
{
    public enum BackendType { GPUCompute, GPUPixel, CPU }
    public class ModelAsset : UnityEngine.FakeModel { }
    public class Model { internal ModelAsset Asset; }
    public static class ModelLoader { public static Model Load(ModelAsset asset) { return new Model { Asset = asset }; } }

    public struct TensorShape
    {
        internal readonly int[] Sizes;
        public TensorShape(int d3, int d2, int d1, int d0) { Sizes = new[] { d3, d2, d1, d0 }; }
    }

    public abstract class Tensor : IDisposable
    {
        internal TensorShape Shape;
        public void Dispose() { }
    }

    public class Tensor<T> : Tensor
    {
        readonly T[] data;
        public Tensor(TensorShape shape, T[] srcData) { Shape = shape; data = srcData; }
        public T[] DownloadToArray() { return data; }
    }

    public class Worker : IDisposable
    {
        readonly ModelAsset asset;
        Tensor<float> fed;
        public Worker(Model model, BackendType backendType) { asset = model.Asset; }
        public void Schedule(Tensor input) { fed = (Tensor<float>)input; }
        public Tensor PeekOutput(string name) { return new Tensor<float>(fed.Shape, asset.Compute(fed.Shape.Sizes, fed.DownloadToArray(), name)); }
        public void Dispose() { }
    }
}
#endif
