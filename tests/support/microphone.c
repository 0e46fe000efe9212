/* An ALSA plugin that stands in for a USB microphone: 44.1 kHz, stereo, S16_LE and nothing else.
 *
 * It runs on the monotonic clock, so it overruns when it is not read. It is plugged in for as long as the file
 * named by its `plug` setting exists, and busy while that file is executable. It gives the file's raw audio
 * over and over, in time with the clock. If the file is empty, both channels count the frames given.
 */
#include <alsa/asoundlib.h>
#include <alsa/pcm_external.h>
#include <sys/stat.h>
#include <sys/timerfd.h>

enum { RATE = 44100, CHANNELS = 2 };

typedef struct {
    snd_pcm_ioplug_t io;
    char *plug;
    double started;
    short *sound;
    long sound_frames;
} Microphone;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static int tick_every(snd_pcm_ioplug_t *io, long nanoseconds) {
    struct itimerspec timer = {{0, nanoseconds}, {0, nanoseconds}};
    return timerfd_settime(io->poll_fd, 0, &timer, NULL);
}

static int on_start(snd_pcm_ioplug_t *io) {
    ((Microphone *)io->private_data)->started = now();
    return tick_every(io, io->period_size * 1e9 / RATE + 1);
}

static int on_stop(snd_pcm_ioplug_t *io) { return tick_every(io, 0); }

static snd_pcm_sframes_t on_pointer(snd_pcm_ioplug_t *io) {
    if (io->state != SND_PCM_STATE_RUNNING) return 0;
    long captured = (now() - ((Microphone *)io->private_data)->started) * RATE;
    if (captured - (long)io->appl_ptr >= (long)io->buffer_size) return -EPIPE;
    return captured % (long)io->buffer_size;
}

static snd_pcm_sframes_t on_transfer(snd_pcm_ioplug_t *io, const snd_pcm_channel_area_t *areas,
                                     snd_pcm_uframes_t offset, snd_pcm_uframes_t frames) {
    Microphone *microphone = io->private_data;
    if (access(microphone->plug, F_OK) != 0) {
        snd_pcm_ioplug_set_state(io, SND_PCM_STATE_DISCONNECTED);
        return -ENODEV;
    }
    short *samples = (short *)areas->addr + offset * CHANNELS;
    long first = (long)(microphone->started * RATE) + io->appl_ptr, length = microphone->sound_frames * CHANNELS;
    for (snd_pcm_uframes_t i = 0; i < frames * CHANNELS; i++)
        samples[i] = length ? microphone->sound[(first * CHANNELS + i) % length] : io->appl_ptr + i / CHANNELS;
    return frames;
}

static int on_poll(snd_pcm_ioplug_t *io, struct pollfd *fds, unsigned count, unsigned short *events) {
    uint64_t ticks;
    *events = read(io->poll_fd, &ticks, sizeof ticks) > 0 ? POLLIN : 0;
    return 0;
}

static int on_close(snd_pcm_ioplug_t *io) {
    Microphone *microphone = io->private_data;
    close(io->poll_fd);
    free(microphone->plug);
    free(microphone->sound);
    free(microphone);
    return 0;
}

static const snd_pcm_ioplug_callback_t callbacks = {
    .start = on_start, .stop = on_stop, .prepare = on_stop, .pointer = on_pointer,
    .transfer = on_transfer, .poll_revents = on_poll, .close = on_close,
};

SND_PCM_PLUGIN_DEFINE_FUNC(microphone) {
    snd_config_t *setting;
    const char *plug;
    if (snd_config_search(conf, "plug", &setting) || snd_config_get_string(setting, &plug)) return -EINVAL;
    struct stat status;
    if (stat(plug, &status) != 0) return -ENODEV;
    if (status.st_mode & S_IXUSR) return -EBUSY;
    FILE *file = fopen(plug, "rb");
    if (!file) return -ENODEV;

    Microphone *microphone = calloc(1, sizeof *microphone);
    snd_pcm_ioplug_t *io = &microphone->io;
    microphone->plug = strdup(plug);
    microphone->sound = malloc(status.st_size + 1);
    microphone->sound_frames = fread(microphone->sound, CHANNELS * sizeof(short), status.st_size / 4, file);
    fclose(file);
    io->version = SND_PCM_IOPLUG_VERSION;
    io->name = "test microphone";
    io->callback = &callbacks;
    io->private_data = microphone;
    io->poll_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    io->poll_events = POLLIN;
    int error = snd_pcm_ioplug_create(io, name, stream, mode);
    if (error < 0) return error;

    unsigned interleaved = SND_PCM_ACCESS_RW_INTERLEAVED, format = SND_PCM_FORMAT_S16_LE;
    snd_pcm_ioplug_set_param_list(io, SND_PCM_IOPLUG_HW_ACCESS, 1, &interleaved);
    snd_pcm_ioplug_set_param_list(io, SND_PCM_IOPLUG_HW_FORMAT, 1, &format);
    snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_CHANNELS, CHANNELS, CHANNELS);
    snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_RATE, RATE, RATE);
    snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_PERIOD_BYTES, 1024, 16384);
    snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_PERIODS, 2, 64);
    *pcmp = io->pcm;
    return 0;
}

SND_PCM_PLUGIN_SYMBOL(microphone);
