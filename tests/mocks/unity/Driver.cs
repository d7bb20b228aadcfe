// Drives a bundle's scripts from the command line, in its Unity folder. UNITY adds the commands for the Unity part,
// and DETECT, CLASSIFY or TENSORS names the task.
using System;
using System.IO;
using System.Linq;
using Edgekiln.Model_my_net;

static class Driver
{
    static void Main(string[] args)
    {
        System.Threading.Thread.CurrentThread.CurrentCulture = System.Globalization.CultureInfo.InvariantCulture;
        typeof(Driver).GetMethod(args[0]).Invoke(null, args.Skip(1).ToArray());
    }

    public static void Prepare(string file, string width, string height, string bottomUp)
    {
        float[] input = Pictures.Prepare(File.ReadAllBytes(file), int.Parse(width), int.Parse(height), bool.Parse(bottomUp));
        File.WriteAllBytes("fed.bytes", input.SelectMany(BitConverter.GetBytes).ToArray());
    }

#if DETECT
    const string Results = "boxes";

    public static void Decode(string file, string width, string height, string threshold, string nms)
    {
        var outputs = KnownAnswer.Outputs(File.ReadAllBytes(file));
        Decoder.Decode(outputs, int.Parse(width), int.Parse(height), float.Parse(threshold), float.Parse(nms)).ForEach(Print);
    }

    static void Print(Detection box)
    {
        Console.WriteLine("{0} {1:R} {2:R} {3:R} {4:R} {5:R}", box.ClassId, box.Score, box.Left, box.Top, box.Width, box.Height);
    }
#elif CLASSIFY
    const string Results = "classes";

    static void Print(Ranked found) { Console.WriteLine("{0} {1:R}", found.ClassId, found.Score); }
#else
    const string Results = "values";

    // A line of the name in base 64, the shape, the values, and the value at the last index but one of each axis.
    static void Print(System.Collections.Generic.KeyValuePair<string, Values> found)
    {
        Values values = found.Value;
        Console.WriteLine("{0};{1};{2};{3:R}", Convert.ToBase64String(System.Text.Encoding.UTF8.GetBytes(found.Key)),
            string.Join(" ", values.Shape), string.Join(" ", values.Data.Select(value => value.ToString("R"))),
            values[Array.ConvertAll(values.Shape, size => Math.Max(size - 2, 0))]);
    }
#endif

    public static void Check(string file)
    {
        var outputs = KnownAnswer.Outputs(File.ReadAllBytes(file));
        Console.WriteLine(KnownAnswer.Check(input => outputs, Known("input"), Known("output"), Known(Results)) ?? "passed");
    }

    public static void Labels()
    {
        foreach (var label in Spec.Labels) Console.WriteLine(Convert.ToBase64String(System.Text.Encoding.UTF8.GetBytes(label)));
    }

#if UNITY
    public static void SelfTest()
    {
        var test = new SelfTest { knownInput = Asset("input"), knownOutput = Asset("output") };
#if DETECT
        test.knownBoxes = Asset(Results);
#elif CLASSIFY
        test.knownClasses = Asset(Results);
#else
        test.knownValues = Asset(Results);
#endif
        Replay(out test.model);
        test.Start();
    }

    public static void Detect(string file, string width, string height)
    {
        byte[] rgb = File.ReadAllBytes(file);
        var pixels = new UnityEngine.Color32[rgb.Length / 3];
        for (int i = 0; i < pixels.Length; i++)
            pixels[i] = new UnityEngine.Color32 { r = rgb[3 * i], g = rgb[3 * i + 1], b = rgb[3 * i + 2], a = 255 };
        var holder = new SelfTest();
        Replay(out holder.model);
        using (var detector = new Detector(holder.model))
            detector.Detect(pixels, int.Parse(width), int.Parse(height)).ToList().ForEach(Print);
    }

    // A model that records what it is fed, and gives the known output.
    static void Replay<T>(out T model) where T : UnityEngine.FakeModel, new()
    {
        model = new T();
        model.Compute = (shape, input, name) =>
        {
            File.WriteAllText("fed.shape", string.Join(" ", shape));
            File.WriteAllBytes("fed.bytes", input.SelectMany(BitConverter.GetBytes).ToArray());
            return KnownAnswer.Outputs(Known("output"))[Array.FindIndex(Spec.Heads, head => head.Output == name)];
        };
    }

    static UnityEngine.TextAsset Asset(string name) { return new UnityEngine.TextAsset { bytes = Known(name) }; }
#endif

    static byte[] Known(string name) { return File.ReadAllBytes("known_" + name + ".bytes"); }
}
